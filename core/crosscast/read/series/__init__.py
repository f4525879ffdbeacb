"""The rows go onto one grid, as a dataset."""
