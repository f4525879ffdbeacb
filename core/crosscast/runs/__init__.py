"""A run: driving its jobs, writing its folder, and opening that folder again."""
