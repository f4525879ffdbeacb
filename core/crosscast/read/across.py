"""Tables whose times run across the top, with a row for each series, as planners keep them."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from crosscast.experiment.schema import DataSettings
from crosscast.read.cells import TOTAL, Column, labels, times_across
from crosscast.read.columns import match_name
from crosscast.read.junk import empty_rows
from crosscast.read.rows import WIDE_TARGET
from crosscast.read.table import Table
from crosscast.read.time_search import holds_times


def unpivot(table: Table, settings: DataSettings, notes: list[str]) -> Table:
    """Such a table as a long one, with the columns "time" and the target; any other table as it is."""
    periods = times_across(table.columns)
    others = [name for name in table.columns if name not in periods]
    target = WIDE_TARGET if settings.target == ["all"] else settings.target[0]
    if not periods or not others or settings.wide or match_name(target, table.columns):
        return table
    if holds_times(table, others[0]):
        return table
    codes, first = labels(table.columns[others[0]])
    totals = np.array([bool(TOTAL.fullmatch(cell.removeprefix("Grand "))) for cell in first])[codes]
    table = table.filter(~totals & ~empty_rows(table, periods))
    notes.append(f'The times of {table.name} run across the top; its cells are read as "{target}".')
    cells = [table.columns[name] for name in periods]
    kind = cells[0].type if len({column.type for column in cells}) == 1 else pa.string()
    columns = {name: _stack([table.columns[name]] * len(periods)) for name in others}
    columns["time"] = pa.chunked_array([pa.repeat(name, len(table)) for name in periods])
    columns[target] = _stack([column.cast(kind) for column in cells])
    rows = table.rows[np.tile(np.arange(len(table)), len(periods))]
    return replace(table, columns=columns, rows=rows, hints=table.hints | {"names": list(columns)})


def _stack(columns: list[Column]) -> Column:
    return pa.chunked_array([chunk for column in columns for chunk in column.chunks], columns[0].type)
