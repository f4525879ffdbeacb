"""The columns of a file that are worth loading."""

from typing import Literal

from crosscast.experiment.schema import DataSettings
from crosscast.read.cells import glimpse, is_value, mostly
from crosscast.read.headings import fold, match_name, named_columns, takes_all
from crosscast.read.sniff.kinship import FILE, naming_columns
from crosscast.read.sniff.time_columns import could_be_time
from crosscast.read.table import Table

LABEL_COLUMNS = 8
"""The columns of text in which a file's totals are looked for."""


class Request(DataSettings):
    """The settings as a reader is given them."""

    unused: Literal["none", "naming", "all"] = "none"
    """Which columns to load though they have no role. `naming`: those that may name the file's series."""


def wanted_columns(head: Table, request: Request) -> list[str]:
    """Judged from the first rows."""
    names = head.columns
    found = {(role, fold(name)): match_name(name, names) for role, name in named_columns(request)}
    # `series: file` needs no column.
    named = {column for key, column in found.items() if column or key != ("series", FILE)}
    # Without times, only the whole row tells an empty row from a missing value.
    if request.unused == "all" or None in named or takes_all(request, names) or request.time is False:
        return list(names)
    if request.time is None:
        times = [name for name in names if could_be_time(head, name, request.time_format)]
        # Numbers count as dates in the first column, so it stays the first.
        named.update([next(iter(names)), *times] if times else names)
    if request.aggregate == "sum":
        texts = (name for name in names if not mostly(is_value, glimpse(names[name], 40)))
        named.update([name for name in texts if name not in named][:LABEL_COLUMNS])
    if request.unused == "naming":
        named.update(naming_columns(head, request))
    return [name for name in names if name in named or name.partition(" (column ")[0] in named]
