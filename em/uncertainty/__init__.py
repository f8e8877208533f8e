"""Standard errors and intervals for a maximum-likelihood fit."""
