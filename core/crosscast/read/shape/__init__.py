"""Which columns play which role, and which rows are data."""
