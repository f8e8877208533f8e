"""A finished result as plain data, which figures, reports and files are made from."""
