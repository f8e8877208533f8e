"""Finding the optima of the likelihood, and telling proper ones from spurious ones."""
