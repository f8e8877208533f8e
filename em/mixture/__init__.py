"""The model: its specification, its parameters, and what they say about rows."""
