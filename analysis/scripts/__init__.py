"""The studies, written on the public names alone."""
