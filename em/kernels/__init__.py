"""Compiled code: one pass over the rows, the M step, and the accelerated run that joins them."""
