"""The same posterior as a PyMC model, and NUTS on it."""
