"""Reads the time of each row from one column or several, and finds those columns when they are not named."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crosscast.arrays import Floats, Ints
from crosscast.errors import UserError
from crosscast.read import dates
from crosscast.read.cells import Column, encode, fold, is_missing, is_text, is_value, labels, sample, words
from crosscast.read.dates import Spelled
from crosscast.read.table import Table

PARTS = {
    "year": "year|yr|yyyy|yy|jahr|année|annee|año|ano|anno|年|年份",
    "month": "month|mon|mo|mm|mnth|monat|mois|mes|mese|月|月份",
    "day": "day|dy|dd|dayofmonth|tag|jour|día|dia|giorno|日",
    "hour": "hour|hr|hh|he|hourending|hourofday|stunde|heure|hora|时",
    "minute": "minute|min|mn|mi",
    "second": "second|sec|ss",
    "quarter": "quarter|qtr|quartal",
    "week": "week|wk|weekofyear|weeknumber|kw",
}
_TIME_WORD = re.compile(
    r"\b(date|time|datetime|timestamp|stamp|epoch|unix|period|year|month|week|day|quarter|yearmonth|yyyymm(dd)?"
    r"|ds|dt|ts|t|step|datum|zeit|zeitstempel|jahr|monat|fecha|data|jour|mois)\b|日期|时间|年月"
)
_DATE_NAME = re.compile(r"date|datetime|timestamp|datum|fecha|ds|日期")
_STEP_NAME = re.compile(r"(time|period|week|month|day|step|timestep|t|ds)(idx|index|no|number|id)?")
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
    parts = dict(zip(map(_part, names), names, strict=True))
    if len(names) == 1:
        return _read_column(table.columns[names[0]], time_format)
    if time_format and ("%H" in time_format or "%I" in time_format or _kind(table, names[0], None) != "date"):
        texts = [pc.utf8_trim_whitespace(table.columns[name].cast(pa.string())) for name in names]
        return _read_column(pc.binary_join_element_wise(*texts, " "), time_format)
    by_name = {part: name for part, name in parts.items() if part and _kind(table, name, None) != "date"}
    if "year" in by_name or (len(names) > 2 and _kind(table, names[0], None) == "number" and not by_name):
        return _read_parts(
            table, by_name if "year" in by_name else dict(zip(PARTS, names[:6], strict=False)), names
        )
    day, *clock = sorted(names, key=lambda name: _kind(table, name, time_format) not in ("date", "number"))
    return _add_clock(_read_column(table.columns[day], time_format), table, clock)


def _read_column(column: Column, time_format: str | None) -> Times:
    codes, cells = encode(column)
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return _read_typed(codes, cells)
    cells = pc.fill_null(cells.cast(pa.string()), "")
    numeric = pc.match_substring_regex(cells, r"^\s*\d+([.,]\d+)?(e\+\d+)?\s*$")
    if time_format or 2 * numeric.true_count < len(cells) or _is_year_dot_month(cells):
        return Times(codes, dates.read_stamps(cells, time_format))
    plain = pc.replace_substring(pc.utf8_trim_whitespace(pc.if_else(numeric, cells, None)), ",", ".")
    numbers = plain.cast(pa.float64()).to_numpy(zero_copy_only=False)
    if spelled := dates.read_numeric_stamps(numbers):
        return Times(codes, {"": spelled})
    steps = np.where((numbers % 1 == 0) & (numbers < 1e15), numbers, np.nan)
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
        days = dates.from_parts(year, *(numbers[part] for part in ("month", "day") if part in numbers))
    elif "week" in numbers:
        days = dates.from_weeks(year, numbers["week"])
    elif "quarter" in numbers:
        days = dates.from_parts(year, 3 * numbers["quarter"] - 2)
    elif "day" in numbers:
        days = dates.from_parts(year) + dates.to_ticks((numbers["day"] - 1) * 86_400)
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
    for name, scale in zip(names[1:], (60, 1), strict=False):
        seconds = seconds + scale * _numbers(table.columns[name])
    offsets = None if np.isnan(zones).all() else zones[codes]
    ticks = dates.to_ticks(seconds)
    readings = {
        order: Spelled(spelled.wall.astype("M8[D]")[times.codes] + ticks, offsets)
        for order, spelled in times.readings.items()
    }
    return Times(np.arange(len(table)), readings)


def _part(name: str) -> str | None:
    return next(
        (part for part, pattern in PARTS.items() if re.fullmatch(pattern, fold(name).lstrip("#"))), None
    )


def _has_time_name(name: str) -> bool:
    return bool(_TIME_WORD.search(words(name)))


def _kind(table: Table, name: str, time_format: str | None) -> Kind | None:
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
    if numeric and not (_has_time_name(name) or _part(name) == "year" or (leading and cells[0].isdecimal())):
        return None
    for each in dict.fromkeys([time_format, None]):
        times = _read_column(pa.chunked_array([cells], pa.string()), each)
        if not times.counted and 2 * np.isnat(next(iter(times.readings.values())).wall).sum() <= len(cells):
            return "number" if numeric and not each else "date"
    return None


def could_be_time(table: Table, name: str, time_format: str | None) -> bool:
    known = _DATE_NAME.fullmatch(fold(name)) or _STEP_NAME.fullmatch(fold(name)) or _part(name)
    if known and len(name) > 3:
        return True
    return bool(_kind(table, name, time_format)) or bool(known and _holds_whole_numbers(table, name))


def _holds_whole_numbers(table: Table, name: str) -> bool:
    cells = labels(sample(table.columns[name]))[1]
    return 10 * sum(cell.isdecimal() or not is_value(cell) for cell in cells) >= 9 * len(cells) > 0


def find_time_columns(table: Table, names: list[str], time_format: str | None) -> list[str]:
    """The columns that together give each row's time; none if the table has no times."""
    kinds = {name: _kind(table, name, time_format) for name in names}
    parts = {_part(name): name for name in reversed(names) if kinds[name] != "date"}
    parts = {part: name for part, name in parts.items() if part and _holds_whole_numbers(table, name)}
    dated = [name for name in names if kinds[name] == "date"]
    numbered = [name for name in names if kinds[name] == "number" and name != parts.get("year")]
    calendars = (
        ("year", "month", "day"),
        ("year", "week"),
        ("year", "month"),
        ("year", "quarter"),
        ("year",),
    )
    calendar = next(([parts[part] for part in each] for each in calendars if parts.keys() >= set(each)), [])
    if dated:
        found = [_finest(table, dated)]
    elif named := list(filter(_has_time_name, numbered)):
        found = [_finest(table, named)]
    else:
        found = calendar or numbered[:1]
    if not found:
        return _without_dates(table, names, kinds)
    if _has_clock(table, found, time_format):
        return found
    clocks = [name for name in names if kinds[name] == "clock"]
    clocks += [name for name in names if fold(name) in ("time", "hhmm") and _holds_whole_numbers(table, name)]
    clocks = sorted((name for name in clocks if name not in found), key=lambda name: not _has_time_name(name))
    if "hour" in parts and not clocks:
        clock = [parts[part] for part in ("hour", "minute", "second") if part in parts]
    else:
        clock = clocks[:1]
    repeats = len(table.columns[found[-1]].unique()) < len(table)
    return found + clock if repeats else found


def _has_clock(table: Table, names: list[str], time_format: str | None) -> bool:
    if len(names) > 1:
        return False
    wall = next(iter(_read_column(sample(table.columns[names[0]]), time_format).readings.values())).wall
    wall = wall[~np.isnat(wall)]
    return len(np.unique(wall)) > len(np.unique(wall.astype("M8[D]")))


def _finest(table: Table, names: list[str]) -> str:
    """Of several columns of times, the one that the others follow from, such as an interval's start."""
    if len(names) == 1:
        return names[0]
    codes = {name: encode(table.columns[name].slice(0, 50_000))[0].astype(np.int64) for name in names}
    counts = {name: int(each.max(initial=0)) + 1 for name, each in codes.items()}
    best = next(name for name in names if counts[name] >= 0.98 * max(counts.values()))
    if all(len(np.unique(codes[best] * counts[name] + codes[name])) <= 1.02 * counts[best] for name in names):
        return best
    choices = " and ".join(f'"{name}"' for name in names)
    raise UserError(f'{choices} in {table.name} hold times. Choose, as in `time: "{names[0]}"`.', "data.time")


def _without_dates(table: Table, names: list[str], kinds: dict[str, Kind | None]) -> list[str]:
    for name in names:
        counts = _STEP_NAME.fullmatch(fold(name)) or _DATE_NAME.fullmatch(fold(name))
        cells = labels(sample(table.columns[name]))[1]
        if counts and 10 * sum(map(str.isdecimal, cells)) >= 9 * len(cells) and len(name) > 1:
            return [name]
        # Dates that cannot be read must be refused, not passed over: the rows may be newest first.
        if (counts and len(name) > 1 and is_text(table.columns[name]) and any(cells)) or kinds[name]:
            return [name]
    return []
