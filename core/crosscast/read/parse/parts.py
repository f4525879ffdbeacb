"""Times that are spread over several columns: date + time, or year + month + day + hour."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crosscast.arrays import Floats, Ints
from crosscast.dataset.grid import Stamps
from crosscast.errors import UserError
from crosscast.read.cells import Column, labels, month_number
from crosscast.read.headings import calendar_part
from crosscast.read.parse import numeric
from crosscast.read.parse.columns import Times, read_column, time_kind
from crosscast.read.parse.dates import full_years
from crosscast.read.parse.stamps import Spelled, read_clocks, to_ticks
from crosscast.read.table import Table

USUAL_ORDER = ("year", "month", "day", "hour", "minute", "second")
PERIODS_PER_DAY = (24, 48, 96, 144, 288)


def read_times(table: Table, names: list[str], time_format: str | None, counted: bool = False) -> Times:
    """`counted` says that numbers are steps, even if they look like years."""
    if len(names) == 1:
        return read_column(table.columns[names[0]], names[0], time_format, counted)
    kinds = {name: time_kind(table, name, None) for name in names}
    if time_format and (re.search("%[HI]", time_format) or kinds[names[0]] != "date"):
        texts = [pc.utf8_trim_whitespace(table.columns[name].cast(pa.string())) for name in names]
        return read_column(pc.binary_join_element_wise(*texts, " "), "", time_format)
    parts = {
        part: name
        for name in names
        if (part := calendar_part(name)) and (kinds[name] != "date" or part == "year")
    }
    if "year" in parts:
        return _read_parts(table, parts, names)
    if len(names) > 2 and kinds[names[0]] == "number" and not parts:
        return _read_parts(table, dict(zip(USUAL_ORDER, names, strict=False)), names)
    day, *clock = sorted(names, key=lambda name: kinds[name] not in ("date", "number"))
    return _add_clock(read_column(table.columns[day], day, time_format), table, clock)


def _numbers(column: Column) -> Floats:
    codes, cells = labels(column)
    plain = [month_number(cell) or re.sub(r"(?i)^(fy|[mpqw]|wk|week) ?", "", cell) for cell in cells]
    return pd.to_numeric(pd.Series(plain, dtype=object), errors="coerce").to_numpy(np.float64)[codes]


def _read_parts(table: Table, parts: dict[str, str], names: list[str]) -> Times:
    clock = [name for name in names if name not in parts.values()] or [
        parts[part] for part in ("hour", "minute", "second") if part in parts
    ]
    numbers = {part: _numbers(table.columns[name]) for part, name in parts.items() if name not in clock}
    year = full_years(numbers["year"])
    if "month" in numbers:
        days = numeric.from_parts(year, *(numbers[part] for part in ("month", "day") if part in numbers))
    elif "week" in numbers:
        days = numeric.from_weeks(year, numbers["week"])
    elif "quarter" in numbers:
        days = numeric.from_parts(year, 3 * numbers["quarter"] - 2)
    elif (day := numbers.get("day_of_year", numbers.get("day"))) is not None:
        days = numeric.from_parts(year) + to_ticks((day - 1) * 86_400)
    elif "period" in numbers and _are_months(year, numbers["period"]):
        days = numeric.from_parts(year, numbers["period"])
    else:
        problem = "Give a `time_format` for them together, or head them year, quarter, month, week or day."
        raise UserError(f"cannot make a time of {', '.join(names)}. {problem}", "data.time")
    codes, distinct = pd.factorize(days.view(np.int64))
    _refuse_leaps(table, names, codes, distinct.view("M8[us]"))
    times = Times(codes, {"": Spelled(distinct.view("M8[us]"))})
    return _add_clock(times, table, clock) if clock else times


def _are_months(year: Floats, period: Floats) -> bool:
    last = np.fmax.reduce(period)
    return bool(last == 12 or (last < 12 and np.fmin.reduce(year) == np.fmax.reduce(year)))


def _refuse_leaps(table: Table, names: list[str], codes: Ints, days: Stamps) -> None:
    """A fiscal year beside calendar months, or a calendar year beside ISO weeks, throws rows a year off."""
    known = np.flatnonzero(~np.isnat(days))
    gaps = np.diff(days[known]) / np.timedelta64(1, "D")
    usual = np.median(gaps) if len(gaps) else 0
    leaps = np.abs(np.abs(gaps - usual) - 365) < 9
    if (
        (gaps[leaps] > 0).any()
        and (gaps[leaps] < 0).any()
        and np.mean(leaps | (np.abs(gaps - usual) < 4)) > 0.9
    ):
        row = (codes == known[leaps.argmax() + 1]).argmax()
        time = " ".join(table.cell(name, row) for name in names)
        raise UserError(
            f'{table.where(row)}: "{time}" is a year away from the row before, so "{names[0]}" does not turn '
            f'when "{names[1]}" does. Add a column of dates.',
            "data.time",
        )


def _add_clock(times: Times, table: Table, names: list[str]) -> Times:
    """Replaces any dummy clock of the dates with that of a time column, or of hour and minute columns."""
    codes, cells = labels(table.columns[names[0]])
    if all(cell.isdecimal() for cell in cells if cell) and max(map(len, cells), default=0) > 2:
        cells = [cell and cell.zfill(4 if max(map(len, cells)) <= 4 else 6) for cell in cells]
    # A spreadsheet may put a dummy date before the clock, or keep the clock as a fraction of a day.
    clocks, zones = read_clocks(
        [re.sub(r"^\d{4}-\d\d-\d\d[ T]?", "", cell) or (cell and "0") for cell in cells]
    )
    if all(re.fullmatch(r"0(\.\d+)?|", cell) for cell in cells):
        clocks = np.round([float(cell or "nan") * 86_400 for cell in cells])
    seconds = clocks[codes]
    if calendar_part(names[0]) == "period" and all(cell.isdecimal() for cell in cells if cell):
        seconds = _period_starts(table, names[0])
    for name, scale in zip(names[1:], (60, 1), strict=False):
        seconds = seconds + scale * _numbers(table.columns[name])
    offsets = None if np.isnan(zones).all() else zones[codes]
    ticks = to_ticks(seconds)
    readings = {
        order: Spelled(spelled.wall.astype("M8[D]")[times.codes] + ticks, offsets)
        for order, spelled in times.readings.items()
    }
    return Times(np.arange(len(table)), readings)


def _period_starts(table: Table, name: str) -> Floats:
    """Seconds since midnight, for the numbered parts of a day: 1 to 48, or 0 to 95."""
    numbers = _numbers(table.columns[name])
    first, last = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    if first not in (0, 1) or last - first + 1 not in PERIODS_PER_DAY:
        raise UserError(
            f'"{name}" in {table.name} runs from {first:g} to {last:g}, which does not divide a day evenly. '
            "Add a column with the time of day.",
            "data.time",
        )
    return (numbers - first) * 86_400 / (last - first + 1)
