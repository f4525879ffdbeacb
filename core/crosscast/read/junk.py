"""Sets aside the rows that are not data: empty rows, repeated headers, totals and footnotes."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from crosscast.arrays import Flags
from crosscast.errors import UserError
from crosscast.experiment.schema import DataSettings
from crosscast.read.cells import TOTAL, fold, is_missing, is_text, is_value, plural
from crosscast.read.table import Table
from crosscast.read.time_columns import Times

FOOTER = 30
"""The most rows that a footer may have."""


def drop_undated(table: Table, times: Times, settings: DataSettings, notes: list[str]) -> tuple[Table, Times]:
    """A row without a time is dropped only if it is plainly not an observation."""
    undated = np.isnat(next(iter(times.readings.values())).wall)[times.codes]
    if not undated.any():
        return table, times
    names = list(settings.time or ())
    dated = np.flatnonzero(~undated)
    rows = np.flatnonzero(undated)[~empty_rows(table.filter(undated))]
    for row in rows:
        time = " ".join(table.cell(name, row) for name in names).strip()
        is_edge = len(dated) and (0 < row - dated[-1] <= FOOTER or (row < dated[0] and settings.columns))
        has_value = any(is_value(table.cell(name, row)) for name in settings.target)
        is_total = any(TOTAL.search(table.cell(name, row)) for name in table.columns)
        if not len(dated) or not (is_total or (not is_value(time) and (is_edge or not has_value))):
            raise _not_a_time(table, row, time, settings, dated[0] if len(dated) else None)
    _note(table, rows, notes)
    return table.filter(~undated), replace(times, codes=times.codes[~undated])


def drop_unordered(table: Table, settings: DataSettings, notes: list[str]) -> Table:
    """The same for a table without times, where a row that is dropped would shift all those after it."""
    if "names" not in table.hints:
        return table
    empty = empty_rows(table)
    filled = np.flatnonzero(~empty)
    keep = ~empty if len(table.columns) > 1 else np.arange(len(table)) <= filled.max(initial=-1)
    for row in filled[::-1][:FOOTER]:
        cells = [table.cell(name, row) for name in table.columns]
        is_total = not settings.series and any(TOTAL.search(cell) for cell in cells)
        if not is_total and (any(map(is_value, cells)) or all(map(is_missing, cells))):
            break
        keep[row:] = False
    _note(table, filled[~keep[filled]], notes)
    if inner := np.count_nonzero(~keep[: np.flatnonzero(keep).max(initial=0)]):
        notes.append(f"Skipped {plural(inner, 'empty row')} of {table.name}.")
    return table.filter(keep)


def empty_rows(table: Table, names: Iterable[str] = ()) -> Flags:
    """The rows that are blank in these columns, or in all."""
    empty = np.ones(len(table), bool)
    for column in (table.columns[name] for name in names or table.columns):
        blank = (
            pc.equal(pc.utf8_trim_whitespace(column), "")
            if is_text(column)
            else column.is_null(nan_is_null=True)
        )
        empty &= blank.to_numpy()
        if not empty.any():
            break
    return empty


def _note(table: Table, rows: np.ndarray, notes: list[str]) -> None:
    if len(rows):
        count = plural(len(rows), "row")
        text = next(filter(None, (table.cell(name, rows[0]) for name in table.columns)), "")
        notes.append(f'Skipped {count} of text or totals (first: {table.where(rows[0])}, "{text[:30]}").')


def _not_a_time(
    table: Table, row: np.intp, time: str, settings: DataSettings, good: np.intp | None
) -> UserError:
    names = list(settings.time or ())
    column = " + ".join(f'"{name}"' for name in names)
    if not time or fold(time) == "nat":
        return UserError(f"{table.where(row)} has a value but no time in {column}.", "data.time")
    problem = f'{table.where(row)}: "{time[:60]}" in {column} is not a time'
    if settings.time_format:
        return UserError(f'{problem} of the form "{settings.time_format}".', "data.time_format")
    if good is not None:
        example = " ".join(table.cell(name, good) for name in names)
        return UserError(f'{problem} written like the others, such as "{example}".', "data.time")
    return UserError(
        f'{problem} in a known spelling. Give a `time_format` such as "%d/%m/%Y %H:%M", name other `time` '
        "columns, or set `time: false` to take the rows in their order.",
        "data.time",
    )
