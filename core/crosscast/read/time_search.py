"""Finds the time columns when the experiment does not name them."""

import re

import numpy as np

from crosscast.errors import UserError
from crosscast.read.cells import encode, fold, is_text, is_value, labels, sample
from crosscast.read.table import Table
from crosscast.read.time_columns import (
    PERIODS_PER_DAY,
    Kind,
    calendar_part,
    has_time_name,
    read_column,
    time_kind,
)

_DATE_NAME = re.compile(r"date|datetime|timestamp|datum|fecha|ds|日期")
_STEP_NAME = re.compile(r"(time|period|week|month|day|step|timestep|t|ds)(idx|index|no|number|id)?")


def could_be_time(table: Table, name: str, time_format: str | None) -> bool:
    return _has_calendar_name(name) or time_kind(table, name, time_format) is not None


def holds_times(table: Table, name: str) -> bool:
    """Surely so: a short name, such as MN or T, may as well be a measurement's."""
    return (len(name) > 3 and _has_calendar_name(name)) or time_kind(table, name, None) in ("date", "clock")


def _has_calendar_name(name: str) -> bool:
    return bool(_DATE_NAME.fullmatch(fold(name)) or _STEP_NAME.fullmatch(fold(name)) or calendar_part(name))


def _holds_whole_numbers(table: Table, name: str) -> bool:
    cells = labels(sample(table.columns[name]))[1]
    return 10 * sum(cell.isdecimal() or not is_value(cell) for cell in cells) >= 9 * len(cells) > 0


def find_time_columns(table: Table, names: list[str], time_format: str | None) -> list[str]:
    """The columns that together give each row's time; none if the table has no times."""
    kinds = {name: time_kind(table, name, time_format) for name in names}
    parts = {calendar_part(name): name for name in reversed(names) if kinds[name] != "date"}
    parts = {part: name for part, name in parts.items() if part and _holds_whole_numbers(table, name)}
    dated = [name for name in names if kinds[name] == "date"]
    numbered = [name for name in names if kinds[name] == "number" and name != parts.get("year")]
    calendars = (
        ("year", "month", "day"),
        ("year", "day of year"),
        ("year", "week"),
        ("year", "month"),
        ("year", "quarter"),
        ("year",),
    )
    calendar = next(([parts[part] for part in each] for each in calendars if parts.keys() >= set(each)), [])
    if numbered or calendar:
        # One date in every row is the day of the export.
        dated = [
            name
            for name in dated
            if len(table.columns[name].unique()) > 1 or "clock" in kinds.values() or len(table) < 30
        ]
    if dated:
        found = [_finest(table, dated)]
    elif named := list(filter(has_time_name, numbered)):
        found = [_finest(table, named)]
    else:
        found = calendar or numbered[:1]
    if not found:
        return _without_dates(table, names, kinds)
    if _has_clock(table, found, time_format):
        return found
    clocks = [name for name in names if kinds[name] == "clock"]
    clocks += [name for name in names if fold(name) in ("time", "hhmm") and _holds_whole_numbers(table, name)]
    clocks = sorted((name for name in clocks if name not in found), key=lambda name: not has_time_name(name))
    if "hour" in parts and not clocks:
        clock = [parts[part] for part in ("hour", "minute", "second") if part in parts]
    else:
        clock = clocks[:1] or [
            parts[part] for part in ("period",) if part in parts and _divides_days(table, parts[part])
        ]
    repeats = len(table.columns[found[-1]].unique()) < len(table)
    return found + clock if repeats else found


def _divides_days(table: Table, name: str) -> bool:
    # 12 or 13 periods are a financial year's, and 46 or 50 are half hours on the day of a clock change.
    return any(abs(len(table.columns[name].unique()) - count) <= 2 for count in PERIODS_PER_DAY)


def _has_clock(table: Table, names: list[str], time_format: str | None) -> bool:
    if len(names) > 1:
        return False
    wall = next(iter(read_column(sample(table.columns[names[0]]), time_format).readings.values())).wall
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
    if len(plain := [name for name in names if _DATE_NAME.fullmatch(fold(name))]) == 1:
        return plain[0]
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
