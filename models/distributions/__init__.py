"""Distributions on our kernels. The files named pymc_* import PyMC, which is slow."""
