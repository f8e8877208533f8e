"""Choosing the number of components and the covariance form."""
