"""The spellings of dates and clock times. A column is read in every way that fits; the caller chooses."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crosscast.arrays import Flags, Floats
from crosscast.dataset.grid import DAY_TICKS, Stamps
from crosscast.errors import UserError
from crosscast.read.cells import labels, month_number

ZONES = {"Z": 0, "UTC": 0, "GMT": 0, "BST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3}
ZONES |= {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "JST": 9}

_STAMP = r"^(?P<date>.*?)(?:(?:^|[\s,T_]+)(?P<clock>\d\d?(?::\d\d|\s?[AaPp]\.?[Mm]|\d{4}Z?$).*))?$"
_REWRITES = {
    r"^(\d{8})[ T_:](\d\d)(\d\d)$": r"\1 \2:\3",
    r"^(.+) (\d\d?:\d\d(?::\d\d)?(?: \S+)?) (\d{4})$": r"\1 \3 \2",
    r"^(\d\d?:\d\d(?::\d\d)?(?: ?[AP]M)?),? (\d.{5,})$": r"\2 \1",
}
"""Unusual places for the clock, and how to bring it behind the date."""
_CLOCK = re.compile(
    r"(?P<hour>\d\d?)(?:[:.h]?(?P<minute>[0-5]\d)(?:[:.]?(?P<second>[0-5]\d(?:[.,]\d+)?))?)? ?"
    r"(?:(?P<half>[AP])\.?M\.?|UHR)? ?(?P<zone>[A-Z]{1,4})? ?"
    r"(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?(?: [-–] .*|\[.*\]| UTC)?",
    re.I,
)
_FILLER = re.compile(r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*|st|nd|rd|th|of|de|m|fy|[年月日년월일]")
_ORDERS = {
    order: rf"{pattern}([ T]%[HI]:%M(:%S(\.%f)?)?( ?%[pz])*)?"
    for order, pattern in {"dmy": r"%d\W%m\W%[Yy]", "mdy": r"%m\W%d\W%[Yy]", "ymd": r"%y\W%m\W%d"}.items()
}
_PERIODS = {"H": "h", "Q": "q qtr quarter t", "W": "w wk week kw"}
_PERIOD = {word: period for period, spellings in _PERIODS.items() for word in spellings.split()}
_DATE_REWRITES = {
    re.compile(r"(?<=.{8}) [-–] .{8,}"): "",  # the end of a span, such as a week
    re.compile(r"^[^\W\d]{2,10}\.?,? (?=\d\d?([./]\d\d?[./]|\.? [^\W\d]{3}.* )\d{2,4}$)"): "",  # a weekday
    re.compile(r"^FY\W?(\d\d|\d{4})$|^(\d{4})年$"): r"\1\2 Q1",
}

Fields = tuple[tuple[str, ...], int | None, str | None]
"""A date's groups of digits, its named month, and H, Q or W if it counts half years, quarters or weeks."""


@dataclass(frozen=True)
class Spelled:
    """One reading of some cells."""

    wall: Stamps
    """NaT where a cell does not fit."""
    offsets: Floats | None = None
    """Seconds ahead of UTC, where a cell says so."""
    time_format: str | None = None
    """What it takes to read a few more such cells in the same way, if they would not show it."""


def read_stamps(cells: pa.Array, time_format: str | None = None) -> dict[str, Spelled]:
    """The readings that fit the most cells, by order: "dmy", "mdy", "ymd", or "" when there is no doubt."""
    if time_format:
        return {"": _read_with_format(cells, time_format)}
    with suppress(pa.ArrowException):
        wall = cells.cast(pa.timestamp("us"))
        return {"": Spelled(wall.to_numpy(zero_copy_only=False))}
    return _read_spelled(cells, None)


def _read_spelled(cells: pa.Array, orders: list[str] | None) -> dict[str, Spelled]:
    for pattern, usual in _REWRITES.items():
        if len(cells) and re.fullmatch(pattern, cells[0].as_py()):
            cells = pc.replace_substring_regex(cells, pattern, usual)
    parts = pc.extract_regex(pc.utf8_trim_whitespace(cells), _STAMP)
    date_codes, dates = labels(pc.struct_field(parts, "date"))
    clock_codes, clocks = labels(pc.struct_field(parts, "clock"))
    seconds, offsets = read_clocks([clock or "0" for clock in clocks])
    since_midnight = to_ticks(seconds)[clock_codes]
    zones = None if np.isnan(offsets).all() else offsets[clock_codes]
    return {
        order: Spelled(days[date_codes] + since_midnight, zones)
        for order, days in read_dates(dates, orders).items()
    }


def to_ticks(seconds: Floats) -> np.ndarray:
    return np.round(seconds * 1e6).astype("m8[us]")


def read_clocks(cells: Sequence[str]) -> tuple[Floats, Floats]:
    """Seconds since midnight, and seconds ahead of UTC; NaN where there are none."""
    seconds, offsets = np.full((2, len(cells)), np.nan)
    for index, cell in enumerate(cells):
        match = _CLOCK.fullmatch(unicodedata.normalize("NFKC", cell))
        if not match or int(match["hour"]) > 24 or (match["zone"] or "Z").upper() not in ZONES:
            continue
        hour = int(match["hour"])
        if match["half"]:
            hour = hour % 12 + 12 * (match["half"] in "Pp")
        second = float((match["second"] or "0").replace(",", "."))
        seconds[index] = hour * 3600 + int(match["minute"] or 0) * 60 + second
        if match["sign"]:
            offsets[index] = (
                int(f"{match['sign']}1") * (int(match["hours"]) * 60 + int(match["minutes"] or 0)) * 60
            )
        elif match["zone"]:
            offsets[index] = ZONES[match["zone"].upper()] * 3600
    return seconds, offsets


def read_dates(cells: Sequence[str], orders: list[str] | None) -> dict[str, Stamps]:
    if len(cells) > 1 and all(map(_is_fiscal_year, cells[:5])):
        cells = [f"{cell[:4]}-01" if _is_fiscal_year(cell) else "" for cell in cells]
    fields = list(map(_fields, cells))
    misleading = _misleading([each for each in fields if each])
    fields = [None if each in misleading else each for each in fields]
    doubtful = any(each and len(each[0]) > 1 and len(each[0][0]) <= 2 for each in fields)
    readings = {}
    for order in orders or (list(_ORDERS) if doubtful else [""]):
        days = np.array([_day_number(each, order) for each in fields], np.float64)
        short = np.array([bool(each and all(len(number) < 4 for number in each[0])) for each in fields], bool)
        readings[order] = _in_one_span((days * DAY_TICKS).astype("M8[us]"), short)
    fewest = min(np.isnat(days).sum() for days in readings.values())
    return {order: days for order, days in readings.items() if np.isnat(days).sum() == fewest}


def full_years(years: Floats) -> Floats:
    """Two-digit years as the shortest span that ends no later than ten years from now."""
    years = np.where(years < 100, _latest_year() - (_latest_year() - years) % 100, years)
    taken = np.unique(years[~np.isnan(years)])
    gaps = np.diff(taken)
    if len(gaps) and 0 < 100 - np.ptp(taken) < gaps.max():
        return np.where(years > taken[gaps.argmax()], years - 100, years)
    return years


def _latest_year() -> int:
    return date.today().year + 10


def _in_one_span(days: Stamps, short: Flags) -> Stamps:
    """Dates from Jan-20 to Dec-99 do not jump a century. `short` marks those with two-digit years."""
    short = short & ~np.isnat(days)
    months = days[short].astype("M8[M]")
    years = months.view(np.int64) // 12 + 1970.0
    days[short] += (months + (12 * (full_years(years) - years)).astype("m8[M]")).astype("M8[D]") - months
    return days


def _is_fiscal_year(cell: str) -> bool:
    match = re.fullmatch(r"(\d{4})[-/–](\d\d)?(\d\d)", cell)
    return match is not None and (int(match[1]) + 1) % 100 == int(match[3])


def _misleading(fields: list[Fields]) -> set[Fields]:
    """The dates that could be read, but only wrongly."""
    # A spreadsheet that expects the other order converts just the dates up to the 12th.
    converted = {each for each in fields if len(each[0]) == 3 and len(each[0][0]) == 4}
    left = (max(map(int, each[0][:2])) for each in fields if len(each[0]) == 3 and each not in converted)
    if converted and min(left, default=0) > 12 and all(int(each[0][2]) <= 12 for each in converted):
        return converted
    # Jan-15 is a month, unless the number runs faster than the month: then it is a day without a year.
    named = [(month, int(numbers[0])) for numbers, month, _ in fields if month and len(numbers) == 1]
    if len(named) > 1:
        months, numbers = np.array(named).T
        if (
            numbers.min() > 0
            and numbers.max() <= 31
            and np.ptp(numbers) > 13
            and np.mean(np.diff(months) == 0) > 0.5
        ):
            return set(fields)
    # Quarters among months are subtotals.
    quarters = {each for each in fields if each[2]}
    return quarters if 2 * len(quarters) < len(fields) else set()


@lru_cache(1 << 14)
def _fields(cell: str) -> Fields | None:
    numbers, month, period = [], None, None
    cell = re.sub(
        r"第?([一二三四1-4])季度", lambda match: f" Q{unicodedata.numeric(match[1]):.0f}", cell[:60]
    )
    for pattern, usual in _DATE_REWRITES.items():
        cell = pattern.sub(usual, cell)
    tokens = re.findall(r"\d+|[^\W\d_]+", unicodedata.normalize("NFKC", cell).casefold())
    for token in tokens:
        if token.isdecimal():
            numbers.append(token)
        elif token in _PERIOD:
            period = _PERIOD[token]
        elif month is None and (named := month_number(token)):
            month = named
        elif not _FILLER.fullmatch(token):
            return None
    if len(numbers) == 1 and len(numbers[0]) == 8:
        numbers = [numbers[0][:4], numbers[0][4:6], numbers[0][6:]]
    elif len(numbers) == 2 and tokens[0] in _PERIOD and len(numbers[1]) == 2:  # W05 24
        numbers[1] = str(_year(numbers[1]))
    return tuple(numbers), month, period


@lru_cache(1 << 15)
def _day_number(fields: Fields | None, order: str) -> float:
    try:
        return _date(*fields, order).toordinal() - date(1970, 1, 1).toordinal() if fields else np.nan
    except (ValueError, OverflowError):
        return np.nan


def _date(numbers: tuple[str, ...], month: int | None, period: str | None, order: str) -> date:
    """ValueError unless the fields make a date in this order."""
    if not numbers:
        raise ValueError(numbers)
    year_first = len(numbers[0]) == 4 or (order == "ymd" and len(numbers[-1]) <= 2)
    written, *rest = numbers if year_first else (numbers[-1], *numbers[:-1])
    year, others = _year(written), list(map(int, rest))
    if period:
        (count,) = others
        if period == "W":
            return date.fromisocalendar(year, count, 1)
        return date(year, (count - 1) * (3 if period == "Q" else 6) + 1, 1)
    if month:
        (day,) = others or [1]
        return date(year, month, day)
    if len(others) == 1 and len(written) == 4:
        return date(year, others[0], 1)
    first, second = others
    if order == "ymd" and not year_first:
        raise ValueError(numbers)
    return date(year, first, second) if year_first or order == "mdy" else date(year, second, first)


def _year(digits: str) -> int:
    if len(digits) == 4:
        return int(digits)
    if len(digits) != 2:
        raise ValueError(digits)
    return _latest_year() - (_latest_year() - int(digits)) % 100


def _read_with_format(cells: pa.Array, time_format: str) -> Spelled:
    """A format of day, month and year gives only their order: any separator and any clock will do."""
    order = next((order for order, pattern in _ORDERS.items() if re.fullmatch(pattern, time_format)), None)
    if order:
        return _read_spelled(cells, [order])[order]
    zoned = "%z" in time_format or "%Z" in time_format
    # pandas would lose each cell's own offset.
    if zoned and (usual := read_stamps(cells).get("")) and not np.isnat(usual.wall).all():
        return usual
    try:
        texts = pc.utf8_trim_whitespace(cells).to_pandas()
        parsed = pd.to_datetime(texts, format=time_format, errors="coerce", utc=zoned)
    except (ValueError, re.error) as error:
        raise UserError(f'"{time_format}" is not a strptime format: {error}', "data.time_format") from error
    wall = parsed.dt.tz_localize(None).to_numpy("M8[us]")
    return Spelled(wall, np.zeros(len(wall)) if zoned else None)
