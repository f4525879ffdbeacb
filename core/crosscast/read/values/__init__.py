"""The numbers, categories and series ids of each row."""
