"""From the files that users have to a dataset. A module imports only those in the rows below its own.

guess, update  the first settings for a file; new rows for a run
reading        takes tables through the steps in turn
files          a file, database or DataFrame becomes a table of named columns
sniff          finds the layout, the roles, the formats of times and numbers, and the grid
series         puts the rows onto a known grid, as a dataset
parse          reads the cells in those formats and no other, and sets aside totals and footnotes
"""

from crosscast.read.reading import Reading, read_dataset
from crosscast.read.specification import Earlier
from crosscast.read.update import read_update

__all__ = ["Earlier", "Reading", "read_dataset", "read_update"]
