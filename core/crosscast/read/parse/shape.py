"""A table with one row for each time, and its columns under the names that the settings use."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from crosscast.arrays import Flags
from crosscast.experiment.schema import DataSettings
from crosscast.read.cells import stack
from crosscast.read.headings import named_columns
from crosscast.read.parse.junk import refuse_second_table, total_rows
from crosscast.read.specification import Across, TableFormat
from crosscast.read.table import Table, remembered


def named_table(table: Table, form: TableFormat, settings: DataSettings) -> Table:
    """A column that is `absent` is blank."""
    return _renamed(unpivot(table, form.across), tuple(named_columns(settings)), form.absent)


@remembered
def _renamed(table: Table, names: tuple[tuple[str, str], ...], absent: tuple[str, ...]) -> Table:
    lacking = dict.fromkeys(absent, pa.chunked_array([pa.repeat("", len(table) if absent else 0)]))
    found = {name: table.find(name, role) for role, name in names if name not in lacking}
    taken = {*found, *found.values()}
    others = {name: column for name, column in table.columns.items() if name not in taken}
    return replace(
        table, columns={name: table.columns[own] for name, own in found.items()} | others | lacking
    )


def totals_across(table: Table, across: Across) -> Flags:
    """Which rows are the totals of the others."""
    return total_rows(table, _labels(table, across)[:1], exactly=True)


def _labels(table: Table, across: Across) -> list[str]:
    times = dict(across.headings)
    return [name for name in table.columns if name not in times and name != across.time]


@remembered
def unpivot(table: Table, across: Across | None) -> Table:
    """A table whose times run across the top as a long one, with a column of headings and one of cells."""
    if across is None:
        return replace(table)  # a table that remembered itself would not be freed at once
    times = dict(across.headings)
    refuse_second_table(table, list(times))
    table = table.filter(~table.blank_rows(times) & ~totals_across(table, across))
    cells = [table.columns[heading] for heading in times]
    if len({column.type for column in cells}) > 1:
        cells = [column.cast(pa.string()).fill_null("") for column in cells]
    columns = {
        across.time: pa.chunked_array([pa.repeat(time, len(table)) for time in times.values()]),
        across.target: stack(cells),
        **{name: stack([table.columns[name]] * len(times)) for name in _labels(table, across)},
    }
    return replace(table, columns=columns, rows=table.rows[np.tile(np.arange(len(table)), len(times))])
