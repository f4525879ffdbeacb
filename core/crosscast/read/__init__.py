"""From the files that users have to a dataset: table, columns, times and numbers, grid, series."""

from crosscast.read.reading import Reading, read_dataset
from crosscast.read.update import future_table, read_update

__all__ = ["Reading", "future_table", "read_dataset", "read_update"]
