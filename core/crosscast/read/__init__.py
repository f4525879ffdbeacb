"""From the files that users have to a dataset. A module imports only those in the rows below its own.

reading  takes tables through the steps in turn
files    a file, database or DataFrame becomes a table of named columns
sniff    makes every guess: the layout, the formats of times and numbers, the roles and the grid
series   puts the rows onto a known grid, as a dataset
parse    reads the cells strictly, as the specification says
"""

from crosscast.read.reading import Reading, read_dataset
from crosscast.read.update import read_update

__all__ = ["Reading", "read_dataset", "read_update"]
