"""A sampled posterior as one value, and its public faces."""
