"""Plain NumPy and SciPy versions of the compiled kernels, written from the formulas.

Nothing here imports mixlens. A mixture is the tuple (weights, means, covariances).
"""
