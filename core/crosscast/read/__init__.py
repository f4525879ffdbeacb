"""From the files that users have to a dataset. `reading` takes a table through these in turn:

files    a file or DataFrame becomes a table of named columns
shape    which columns play which role, and which rows are data
times    the time of each row
values   the numbers, categories and series ids of each row
series   the rows go onto one grid, as a dataset
"""

from crosscast.read.reading import Reading, read_dataset
from crosscast.read.update import future_table, read_update

__all__ = ["Reading", "future_table", "read_dataset", "read_update"]
