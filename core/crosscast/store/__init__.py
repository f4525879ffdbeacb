"""The run folder: how each of its files is written and read."""
