"""Finds the time columns when the experiment does not name them."""

import re
from dataclasses import replace

import numpy as np

from crosscast.errors import UserError
from crosscast.read.cells import encode, glimpse, is_text, is_value, month_number, mostly, sample
from crosscast.read.headings import calendar_part, calendar_parts, fold, has_time_name, words
from crosscast.read.parse.times import parse_times
from crosscast.read.sniff.time_format import PERIODS_PER_DAY, Kind, time_formats, time_kind
from crosscast.read.table import Table, one_column

CALENDARS = (
    ("year", "month", "day"),
    ("year", "day_of_year"),
    ("year", "week"),
    ("year", "month"),
    ("year", "quarter"),
    ("year", "period"),
    ("year",),
)
_DATE_NAME = re.compile(r"date|datetime|timestamp|datum|fecha|ds|日期")
_STEP_NAME = re.compile(r"(time|period|week|month|day|step|timestep|t|ds)(idx|index|no|number|id)?")
_LOOKS_DATED = re.compile(r"[^\W\d]{3,12}\.? (19|20)\d\d|\d\d?[- ][A-Z][a-z]{2}|[A-Z][a-z]{2}[- ]\d\d?")


class TimeChoiceError(UserError):
    def __init__(self, message: str, key: str | None = None, first: str = "") -> None:
        super().__init__(message, key)
        self.first = first


def holds_times(table: Table, name: str) -> bool:
    """Surely so: a short name, such as MN or T, may as well be a measurement's."""
    named = len(name) > 3 and (_counts_time(name) or calendar_part(name) is not None)
    return named or time_kind(table, name, None) in ("date", "clock")


def could_be_time(table: Table, name: str, time_format: str | None) -> bool:
    return bool(calendar_part(name) or time_kind(table, name, time_format) or _orders_rows(table, name))


def find_time_columns(table: Table, names: list[str], time_format: str | None) -> list[str]:
    """The columns that together give each row's time; none if the table has no times."""
    kinds = {name: time_kind(table, name, time_format) for name in names}
    parts = calendar_parts([name for name in names if kinds[name] != "date"])
    whole = {part: name for part, name in parts.items() if _holds_whole_numbers(table, name)}
    found = _dates(table, kinds, whole)
    if not found:
        return [name for name in names if kinds[name] or _orders_rows(table, name)][:1]
    clocks = [name for name in names if kinds[name] == "clock"]
    clocks += [name for name in names if fold(name) in ("time", "hhmm") and _holds_whole_numbers(table, name)]
    if clocks := [name for name in clocks if name not in found]:
        clock = [max(clocks, key=has_time_name)]
    elif "hour" in whole:
        clock = [whole[part] for part in ("hour", "minute", "second") if part in whole]
    else:
        period = whole.get("period")
        clock = [period] if period and period not in found and _divides_days(table, period) else []
    if not clock or _has_clock(table, found, time_format) or _count(table, found[-1]) == len(table):
        return found
    return found + clock


def _dates(table: Table, kinds: dict[str, Kind | None], parts: dict[str, str]) -> list[str]:
    """A column of dates, or else one of numbers that stand for dates, or else the parts of a calendar."""
    dated = [name for name, kind in kinds.items() if kind == "date"]
    numbered = [name for name, kind in kinds.items() if kind == "number" and name != parts.get("year")]
    calendar = next(([parts[part] for part in each] for each in CALENDARS if parts.keys() >= set(each)), [])
    if calendar[1:] == [parts.get("period")] and not _divides_years(table, *calendar):
        calendar.pop()
    if len(calendar) == 1 and _count(table, calendar[0]) < len(table):
        # The rest of the date must not be passed over, even if it cannot be read.
        calendar += [name for name in kinds if mostly(_is_day_or_month, glimpse(table.columns[name], 40))][:1]
    if (numbered or calendar) and "clock" not in kinds.values() and len(table) >= 30:
        # One date in every row is the day of the export.
        dated = [name for name in dated if _count(table, name) > 1]
    if choices := dated or list(filter(has_time_name, numbered)):
        return [_finest(table, choices)]
    return calendar or numbered[:1]


def _count(table: Table, name: str) -> int:
    return len(table.columns[name].unique())


def _pairs(table: Table, first: str, second: str) -> int:
    one, other = (encode(table.columns[name])[0].astype(np.int64) for name in (first, second))
    return len(np.unique(one * (other.max() + 1) + other))


def _counts_time(name: str) -> bool:
    return bool(_DATE_NAME.fullmatch(fold(name)) or _STEP_NAME.fullmatch(fold(name)))


def _holds_whole_numbers(table: Table, name: str) -> bool:
    return mostly(lambda cell: cell.isdecimal() or not is_value(cell), glimpse(table.columns[name]), 0.89)


def _divides_years(table: Table, year: str, period: str) -> bool:
    numbered = mostly(re.compile(r"\D?\d+").fullmatch, glimpse(table.columns[period], 40))
    return numbered and _pairs(table, year, period) > _count(table, year)


def _divides_days(table: Table, name: str) -> bool:
    # 12 or 13 periods are a financial year's, and 46 or 50 are half hours on the day of a clock change.
    return any(abs(_count(table, name) - count) <= 2 for count in PERIODS_PER_DAY)


def _has_clock(table: Table, names: list[str], time_format: str | None) -> bool:
    if len(names) > 1:
        return False
    sampled = one_column(names[0], sample(table.columns[names[0]]))
    wall = parse_times(sampled, time_formats(sampled, names, time_format)[0]).wall
    wall = wall[~np.isnat(wall)]
    return len(np.unique(wall)) > len(np.unique(wall.astype("M8[D]")))


def _finest(table: Table, names: list[str]) -> str:
    """Of several columns of times, the one that the others follow from, such as an interval's start."""
    if len(names) == 1:
        return names[0]
    top = replace(table, columns={name: table.columns[name][:50_000] for name in names})
    counts = {name: _count(top, name) for name in names}
    best = next(name for name in names if counts[name] >= 0.98 * max(counts.values()))
    if all(_pairs(top, best, name) <= 1.02 * counts[best] for name in names):
        return best
    if len(plain := [name for name in names if _DATE_NAME.fullmatch(fold(name))]) == 1:
        return plain[0]
    choices = " and ".join(f'"{name}"' for name in names)
    problem = f'{choices} in {table.name} hold times. Choose, as in `time: "{names[0]}"`.'
    raise TimeChoiceError(problem, "data.time", names[0])


def _orders_rows(table: Table, name: str) -> bool:
    """Step numbers; or dates that cannot be read, and must be refused because the newest may come first."""
    column = table.columns[name]
    cells = glimpse(column, 80)
    if _counts_time(name) and len(name) > 1:  # T may be a temperature.
        return mostly(str.isdecimal, cells, 0.89) or (is_text(column) and bool(cells))
    if len(cells) > 2 and re.search(r"\b(?<!to )(date|datum|fecha|timestamp)$", words(name)):
        return mostly(lambda cell: len(cell) > 5 and "." not in cell, cells)
    if calendar_part(name) == "quarter":
        return mostly(re.compile(r"FY.+Q").match, cells)
    return (
        len(cells) > 2 and mostly(_LOOKS_DATED.fullmatch, cells, 0.89) and any(map(_is_day_or_month, cells))
    )


def _is_day_or_month(cell: str) -> bool:
    """As opposed to an id such as Lot 12."""
    return bool(_LOOKS_DATED.fullmatch(cell) and month_number(re.sub(r"[\W\d]", "", cell)))
