"""The user's prior, and the posterior that it makes with a table."""
