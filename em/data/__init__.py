"""A checked table and its units. Nothing here knows which mixture will be fitted."""
