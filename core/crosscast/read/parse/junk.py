"""Sets aside the rows that are not data: empty rows, repeated headers, totals and footnotes."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crosscast.arrays import Flags, Ints
from crosscast.errors import UserError
from crosscast.experiment.schema import DataSettings
from crosscast.read.cells import TOTAL, encode, glimpse, is_missing, is_text, is_value, labels, mostly, plural
from crosscast.read.headings import fold, named_columns
from crosscast.read.parse.numbers import is_number, read_numbers
from crosscast.read.parse.times import Times, parse_times
from crosscast.read.specification import TableFormat, TimeFormat
from crosscast.read.table import Table

FOOTER = 30
"""The most rows that a footer may have."""


class DataRows(NamedTuple):
    table: Table
    times: Times | None
    headers: list[int]
    """The rows at which the header stood again."""


def data_rows(table: Table, form: TimeFormat | None, settings: DataSettings, notes: list[str]) -> DataRows:
    if form is None:
        return DataRows(_drop_unordered(table, settings, notes), None, [])
    named = {name: table.columns[name] for _, name in named_columns(settings)}
    return _drop_undated(replace(table, columns=named), parse_times(table, form), form, settings, notes)


def total_rows(table: Table, names: Iterable[str], exactly: bool = False) -> Flags:
    """The rows that one of these columns calls a total; `exactly`, with no other word such as a brand."""
    totals = np.zeros(len(table), bool)
    for column in (table.columns[name] for name in names):
        if is_text(column) and not mostly(is_value, glimpse(column, 40), 0.9):
            codes, cells = labels(column)
            cells = [re.sub(r"(?i)^grand ", "", cell) for cell in cells]
            totals |= np.array(list(map(TOTAL.fullmatch if exactly else TOTAL.search, cells)), bool)[codes]
    return totals


def drop_summed_totals(table: Table, form: TableFormat, settings: DataSettings, notes: list[str]) -> Table:
    """Totals that have a date would be summed with their parts. That they add up shows what they are."""
    if settings.aggregate != "sum":
        return table
    named = {*settings.target, *settings.series}
    totals = total_rows(table, (name for name in table.columns if name not in named))
    if totals.any() and settings.series:  # A total that is a series of its own is summed with nothing.
        keys = [encode(table.columns[name])[0] for name in settings.series]
        totals &= ~pd.Series(totals).groupby(keys).transform("all").to_numpy(bool)
    if not 0 < 2 * totals.sum() < len(table):
        return table
    target = settings.target[0]
    codes, cells = labels(table.columns[target])
    valued = np.array(list(map(is_number, cells)))[codes]
    if not valued.any():
        return table
    values = read_numbers(table.filter(valued), form, target, settings, "data.target")
    whole, parts = np.nansum(values[totals[valued]]), np.nansum(values[~totals[valued]])
    # Subtotals and a grand total each hold everything once.
    if not parts or not np.isclose(whole, np.arange(1, 8) * parts, rtol=1e-4).any():
        return table
    note_skipped(table, np.flatnonzero(totals), notes)
    return table.filter(~totals)


def _drop_undated(
    table: Table, times: Times, form: TimeFormat, settings: DataSettings, notes: list[str]
) -> DataRows:
    """A row without a time is dropped only if it is plainly not an observation."""
    if not np.isnat(times.wall).any():
        return DataRows(table, times, [])
    undated, names, headers = np.isnat(times.wall)[times.codes], list(settings.time or ()), []
    dated = np.flatnonzero(~undated)
    rows = np.flatnonzero(undated)[~table.filter(undated).blank_rows()]
    for row in rows:
        time = " ".join(table.cell(name, row) for name in names).strip()
        if not len(dated):
            raise _not_a_time(table, row, time, form, settings, dated)
        if dated[0] < row < dated[-1] and not settings.columns and _repeats_header(table, row, names[0]):
            headers.append(table.rows[row])
            continue
        has_value = any(is_value(table.cell(name, row)) for name in settings.target)
        is_edge = 0 < row - dated[-1] <= FOOTER or (row < dated[0] and settings.columns)
        # Straight below Dec 2021, Jnu 2022 beside a value is a mistyped month.
        is_slip = row == dated[-1] + 1 and _form(time) == _form(table.cell(names[0], row - 1))
        is_note = not is_value(time) and (not has_value or (is_edge and not is_slip))
        if not is_note and not any(TOTAL.search(table.cell(name, row)) for name in table.columns):
            raise _not_a_time(table, row, time, form, settings, dated)
    note_skipped(table, rows, notes)
    return DataRows(table.filter(~undated), replace(times, codes=times.codes[~undated]), headers)


def _form(text: str) -> str:
    return re.sub(r"[^\W\d]", "a", re.sub(r"\d", "0", text))


def _repeats_header(table: Table, row: np.intp, time: str) -> bool:
    """Exports that were pasted together may repeat their header, but not change it."""
    if fold(table.cell(time, row)) != fold(time):
        return False
    for name in table.columns:
        if (heading := table.cell(name, row)) and fold(heading) != fold(name.split(" (column ")[0]):
            raise second_table(table.where(row), f'with "{heading}" where "{name}" was')
    return True


def refuse_second_table(table: Table, names: list[str]) -> None:
    """Where rows have no times of their own, a header that stands again cannot be a continuation."""
    repeats = np.ones(len(table), bool)
    for name in names[:4]:
        codes, cells = encode(table.columns[name])
        repeats &= (
            pc.equal(pc.utf8_trim_whitespace(cells.cast(pa.string())), name)
            .fill_null(False)
            .to_numpy(False)[codes]
        )
        if not repeats.any():
            return
    raise second_table(table.where(repeats.argmax()), "with the same header")


def second_table(where: str, detail: str) -> UserError:
    problem = f"{where} starts another table, {detail}. The file holds two tables"
    return UserError(f"{problem}: keep one, or save each as a file of its own.", "data.path")


def _drop_unordered(table: Table, settings: DataSettings, notes: list[str]) -> Table:
    """The same for a table without times, where a row that is dropped would shift all those after it."""
    if not table.first_cells:
        return table
    if len(settings.target) > 2 or not any(
        map(is_value, settings.target)
    ):  # else a row may equal it by chance
        refuse_second_table(table, settings.target)
    empty = table.blank_rows()
    filled = np.flatnonzero(~empty)
    keep = ~empty if len(table.columns) > 1 else np.arange(len(table)) <= filled.max(initial=-1)
    for row in filled[::-1][:FOOTER]:
        cells = [table.cell(name, row) for name in table.columns if name not in settings.series]
        # A word that the first row has too is a unit or a label.
        words = {table.cell(name, row) for name in table.columns if name not in settings.series}
        is_total = any(
            map(TOTAL.search, words.difference(table.cell(name, filled[0]) for name in table.columns))
        )
        if not is_total and (any(map(is_value, cells)) or all(map(is_missing, cells))):
            break
        keep[row:] = False
    note_skipped(table, filled[~keep[filled]], notes)
    if inner := np.count_nonzero(~keep[: np.flatnonzero(keep).max(initial=0)]):
        notes.append(f"Skipped {plural(inner, 'empty row')} of {table.name}.")
    return table.filter(keep)


def note_skipped(table: Table, rows: np.ndarray, notes: list[str]) -> None:
    if len(rows):
        count = plural(len(rows), "row")
        text = min(
            filter(None, (table.cell(name, rows[0]) for name in table.columns)), key=is_value, default=""
        )
        notes.append(f'Skipped {count} of text or totals (first: {table.where(rows[0])}, "{text[:30]}").')


def _not_a_time(
    table: Table, row: np.intp, time: str, form: TimeFormat, settings: DataSettings, dated: Ints
) -> UserError:
    names = list(settings.time or ())
    column = " + ".join(f'"{name}"' for name in names)
    if not time or fold(time) == "nat":
        return UserError(f"{table.where(row)} has a value but no time in {column}.", "data.time")
    problem = f'{table.where(row)}: "{time[:60]}" in {column} is not a time'
    if form.period == "week" and re.search(r"(?<!\d)(00?|5[34])$|^(00?|5[34])\D", time):
        remedy = "Set `weeks` to the numbering in use, or add a column of dates"
        return UserError(
            f"{problem}: that year has no such week if `weeks` is {form.weeks}. {remedy}.", "data.weeks"
        )
    if settings.time_format:
        return UserError(f'{problem} of the form "{settings.time_format}".', "data.time_format")
    if len(dated):
        example = " ".join(table.cell(name, dated[0]) for name in names)
        # Statistics offices list years, then quarters, then months.
        block = [table.cell(names[0], each) for each in range(len(table))[row : row + 3]]
        alike = len(block) == 3 and len(set(map(_form, block))) == 1 and _form(time) != _form(example)
        if alike and is_value(time) and not dated[0] < row < dated[-1] and len(time) < 10:
            detail = f'of times like "{time}" beside "{example}"'
            return second_table(table.where(max(row, dated[0])), detail)
        return UserError(f'{problem} written like the others, such as "{example}".', "data.time")
    return UserError(
        f'{problem} in a known spelling, with its year. Give a `time_format` such as "%d/%m/%Y %H:%M", '
        "name other `time` columns, or set `time: false` to take the rows in their order.",
        "data.time",
    )
