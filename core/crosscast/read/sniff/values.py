"""Which covariates hold text, and the decimal mark of each column of numbers."""

import re
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from crosscast.errors import UserError
from crosscast.experiment.schema import DataSettings
from crosscast.read.cells import Column, glimpse, has_mark, is_text, mostly, sample, tidy
from crosscast.read.parse.numbers import (
    CONVENTIONS,
    DIGITS,
    OTHER_MARK,
    TRUTH,
    declared_missing,
    is_number,
    split_numbers,
)
from crosscast.read.specification import TableFormat
from crosscast.read.table import Table

_DOUBTFUL = r"^\D*[1-9]\d{0,2}[.,]\d{3}\D*$"
"""Such as 1.234, which has decimals or thousands."""


def is_category(tables: list[Table], name: str, settings: DataSettings) -> bool:
    """Text, as opposed to numbers with a slip among them."""
    columns = [table.columns[name] for table in tables if is_text(table.columns[name])]
    declared = declared_missing(settings)
    cells = [
        cell
        for column in columns
        for cell in glimpse(pa.chunked_array([column.unique()]), 2000 // len(columns) + 8)
    ]
    cells = [cell for cell in set(cells) if cell.casefold() not in declared]
    if all(cell.casefold() in TRUTH for cell in cells):
        return False
    with_units = len(cells) > 30 and all(re.fullmatch(r"-?[\d.,]+ ?\D{1,5}", cell) for cell in cells)
    return not with_units and not mostly(is_number, cells)


def decimal_mark(table: Table, name: str, settings: DataSettings, earlier: TableFormat | None) -> str:
    """`earlier` is the format of the run that these are new rows for."""
    column = table.columns[name]
    if settings.decimal or not is_text(column):
        return settings.decimal or "."
    # A sample shows it, unless that has no mark, or only cells like 1.234.
    for cells in (sample(column), column):
        if marks := [mark for mark in ".," if has_mark(cells, mark)]:
            mark = _best_fitting(cells, marks)
            marked = cells.filter(pc.match_substring(cells, mark))
            doubtful = marked.filter(pc.match_substring_regex(marked, _DOUBTFUL))
            if len(doubtful) < 0.98 * len(marked) or not len(marked):
                return mark
    if not marks:
        return "."
    if (
        earlier
        and earlier.layout.separator
        and earlier.layout.separator == table.layout.separator
        and name in earlier.decimal_commas
    ):
        return ","
    return OTHER_MARK[mark] if _groups_thousands(table, name, mark, marked, doubtful) else mark


def _best_fitting(cells: Column, marks: list[str]) -> str:
    """The mark under which most cells are numbers; one that they hold, if that leaves a tie."""
    if marks == ["."] and not pc.any(pc.match_substring_regex(cells, r"\..*\.")).as_py():
        return "."
    digits, _ = split_numbers(cells.unique())
    return max(
        CONVENTIONS,
        key=lambda mark: (pc.match_substring_regex(digits, CONVENTIONS[mark]).true_count, mark in marks),
    )


def _groups_thousands(table: Table, name: str, mark: str, marked: Column, doubtful: Column) -> bool:
    """Whether the mark in a column of cells like 1.234 stands between thousands."""
    # A fixed number of decimals would have written 987.000, and a free number would have written 1.25.
    # 999 does not count, since it may mark a missing value.
    hundreds = pc.match_substring_regex(table.columns[name], r"^\D*([1-8]\d\d|9[0-8]\d|99[0-8])\D*$")
    likely, separator = len(marked) >= 5 and pc.any(hundreds).as_py(), table.separator
    if not likely and len(doubtful) < len(marked):
        return False
    if shown := _shown_mark(table.first_cells):
        if not (likely and shown == mark):
            return shown != mark
    elif likely and (mark == "," or separator == ";"):
        return True
    elif not likely and (separator == "," or (mark == "." and separator != ";")):
        return mark == ","
    example, other = tidy(doubtful[0].as_py()), OTHER_MARK[mark]
    raise UserError(
        f'in "{name}" of {table.name}, {example} could be {example.replace(mark, "")} or a number with '
        f'decimals. Set `decimal: "{other}"` for the first, or `decimal: "{mark}"` for the second.',
        "data.decimal",
    )


@lru_cache(1)
def _shown_mark(cells: frozenset[str]) -> str | None:
    """The decimal mark that some of these cells leave no doubt about, if none shows the other."""
    shown: set[str] = set()
    for cell in cells:
        if (digits := re.search(DIGITS, cell)) and is_number(tidy(cell)):
            fitting = [mark for mark, pattern in CONVENTIONS.items() if re.match(pattern, digits[0])]
            shown.update(fitting if len(fitting) == 1 else ())
    return shown.pop() if len(shown) == 1 else None
