"""Reads the time of each row from one column or several."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crosscast.arrays import Floats, Ints
from crosscast.errors import UserError
from crosscast.read import dates, numeric_dates
from crosscast.read.cells import Column, encode, fold, is_missing, labels, sample, words
from crosscast.read.dates import Spelled
from crosscast.read.table import Table

PARTS = {
    "year": "year|yr|yyyy|yy|jahr|année|annee|año|ano|anno|年|年份",
    "month": "month|mon|mo|mm|mnth|monat|mois|mes|mese|月|月份",
    "day": "day|dy|dd|dayofmonth|tag|jour|día|dia|giorno|日",
    "day of year": "doy|dayofyear|yday|jday",
    "hour": "hour|hr|hh|he|hourending|hourofday|stunde|heure|hora|时",
    "minute": "minute|min|mn|mi",
    "second": "second|sec|ss",
    "quarter": "quarter|qtr|quartal",
    "week": "week|wk|weekofyear|weeknumber|kw",
    "period": "(time|settlement|trading)?(period|interval|slot)",
}
USUAL_ORDER = ("year", "month", "day", "hour", "minute", "second")
PERIODS_PER_DAY = (24, 48, 96, 144, 288)
_TIME_WORD = re.compile(
    r"\b(date|time|datetime|timestamp|stamp|epoch|unix|period|year|month|week|day|quarter|yearmonth|yearweek|yyyymm(dd)?"
    r"|ds|dt|ts|t|step|datum|zeit|zeitstempel|jahr|monat|fecha|data|jour|mois)\b|日期|时间|年月"
)
_ONLY_CLOCK = re.compile(r"\d\d?(:\d\d|\.\d\d\.\d\d$|\s?[AaPp]\.?[Mm]|h\d\d)")

Kind = Literal["date", "number", "clock"]


@dataclass(frozen=True)
class Times:
    """The ways to read a table's times. Row `i` has the time `codes[i]` of each."""

    codes: Ints
    readings: dict[str, Spelled]
    timezone: str | None = None
    counted: bool = False
    """The column holds step numbers, which stand in `wall` as ticks."""


def read_times(table: Table, names: list[str], time_format: str | None) -> Times:
    parts = dict(zip(map(calendar_part, names), names, strict=True))
    if len(names) == 1:
        return read_column(table.columns[names[0]], time_format)
    if time_format and (
        "%H" in time_format or "%I" in time_format or time_kind(table, names[0], None) != "date"
    ):
        texts = [pc.utf8_trim_whitespace(table.columns[name].cast(pa.string())) for name in names]
        return read_column(pc.binary_join_element_wise(*texts, " "), time_format)
    by_name = {part: name for part, name in parts.items() if part and time_kind(table, name, None) != "date"}
    if "year" in by_name or (len(names) > 2 and time_kind(table, names[0], None) == "number" and not by_name):
        return _read_parts(
            table, by_name if "year" in by_name else dict(zip(USUAL_ORDER, names, strict=False)), names
        )
    day, *clock = sorted(
        names, key=lambda name: time_kind(table, name, time_format) not in ("date", "number")
    )
    return _add_clock(read_column(table.columns[day], time_format), table, clock)


def read_column(column: Column, time_format: str | None) -> Times:
    codes, cells = encode(column)
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return _read_typed(codes, cells)
    cells = pc.fill_null(cells.cast(pa.string()), "")
    numeric = pc.match_substring_regex(cells, r"^\s*\d+([.,]\d+)?(e\+\d+)?\s*$")
    in_weeks = time_format == numeric_dates.WEEK_FORMAT
    if (time_format and not in_weeks) or 2 * numeric.true_count < len(cells) or _is_year_dot_month(cells):
        return Times(codes, dates.read_stamps(cells, None if in_weeks else time_format))
    plain = pc.replace_substring(pc.utf8_trim_whitespace(pc.if_else(numeric, cells, None)), ",", ".")
    numbers = plain.cast(pa.float64()).to_numpy(zero_copy_only=False)
    if spelled := (numeric_dates.read_weeks if in_weeks else numeric_dates.read_numeric_stamps)(numbers):
        return Times(codes, {"": spelled})
    # Large numbers are dates in a spelling that needs `time_format`, unless the count starts small.
    steps = np.where((numbers % 1 == 0) & (numbers < (1e15 if (numbers < 1e5).any() else 0)), numbers, np.nan)
    return Times(codes, {"": Spelled(steps.astype("M8[us]"))}, counted=True)


def _is_year_dot_month(cells: pa.Array) -> bool:
    pattern = r"^(\d{4}\.(0[1-9]|1[0-2])|(0?[1-9]|1[0-2])\.(19|20)\d\d)$"
    return 10 * pc.match_substring_regex(cells, pattern).true_count > 9 * len(cells)


def _read_typed(codes: Ints, cells: pa.Array) -> Times:
    zone = getattr(cells.type, "tz", None)
    instants = cells.cast(pa.timestamp("us", zone), safe=False).to_numpy(zero_copy_only=False)
    return Times(codes, {"": Spelled(instants, np.zeros(len(cells)) if zone else None)}, zone)


def _numbers(column: Column) -> Floats:
    codes, cells = labels(column)
    plain = [dates.month_number(cell) or re.sub(r"^[QqWwMm]", "", cell) for cell in cells]
    return pd.to_numeric(pd.Series(plain, dtype=object), errors="coerce").to_numpy(np.float64)[codes]


def _read_parts(table: Table, parts: dict[str, str], names: list[str]) -> Times:
    clock = [name for name in names if name not in parts.values()] or [
        parts[part] for part in ("hour", "minute", "second") if part in parts
    ]
    numbers = {part: _numbers(table.columns[name]) for part, name in parts.items() if name not in clock}
    year = numbers["year"]
    year = np.where(year < 100, year + np.where(year < 50, 2000, 1900), year)
    if "month" in numbers:
        days = numeric_dates.from_parts(
            year, *(numbers[part] for part in ("month", "day") if part in numbers)
        )
    elif "week" in numbers:
        days = numeric_dates.from_weeks(year, numbers["week"])
    elif "quarter" in numbers:
        days = numeric_dates.from_parts(year, 3 * numbers["quarter"] - 2)
    elif (day := numbers.get("day of year", numbers.get("day"))) is not None:
        days = numeric_dates.from_parts(year) + dates.to_ticks((day - 1) * 86_400)
    else:
        raise UserError(
            f"cannot make a time of {', '.join(names)}. List year, month, day, hour.", "data.time"
        )
    codes, distinct = pd.factorize(days.view(np.int64))
    times = Times(codes, {"": Spelled(distinct.view("M8[us]"))})
    return _add_clock(times, table, clock) if clock else times


def _add_clock(times: Times, table: Table, names: list[str]) -> Times:
    """Replaces any dummy clock of the dates with that of a time column, or of hour and minute columns."""
    codes, cells = labels(table.columns[names[0]])
    if all(cell.isdecimal() for cell in cells if cell) and max(map(len, cells), default=0) > 2:
        cells = [cell and cell.zfill(4 if max(map(len, cells)) <= 4 else 6) for cell in cells]
    # A spreadsheet may put a dummy date before the clock, or keep the clock as a fraction of a day.
    clocks, zones = dates.read_clocks(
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
    ticks = dates.to_ticks(seconds)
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


def calendar_part(name: str) -> str | None:
    return next(
        (part for part, pattern in PARTS.items() if re.fullmatch(pattern, fold(name).lstrip("#"))), None
    )


def has_time_name(name: str) -> bool:
    return bool(_TIME_WORD.search(words(name)))


def time_kind(table: Table, name: str, time_format: str | None) -> Kind | None:
    column = sample(table.columns[name], 40)
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return "date"
    cells = [cell for cell in labels(column)[1] if not is_missing(cell)]
    if not cells or 2 * sum(any(map(str.isdecimal, cell)) for cell in cells) < len(cells):
        return None
    if 2 * sum(bool(_ONLY_CLOCK.match(cell)) for cell in cells) > len(cells):
        return "clock"
    numeric = 2 * sum(bool(re.fullmatch(r"-?\d*[.,]?\d+([eE][-+]?\d+)?", cell)) for cell in cells) > len(
        cells
    )
    leading = name == next(iter(table.hints.get("names", table.columns))) and len(cells[0]) in (6, 8, 10, 13)
    if numeric and not (
        has_time_name(name) or calendar_part(name) == "year" or (leading and cells[0].isdecimal())
    ):
        return None
    for each in dict.fromkeys([time_format, None]):
        times = read_column(pa.chunked_array([cells], pa.string()), each)
        if not times.counted and 2 * np.isnat(next(iter(times.readings.values())).wall).sum() <= len(cells):
            return "number" if numeric and not each else "date"
    return None
