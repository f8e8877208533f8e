"""Checks of the two fits. Each returns a value that owns its table and its finding."""
