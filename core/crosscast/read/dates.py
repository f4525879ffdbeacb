"""The spellings of dates and clock times. A column is read in every way that fits; the caller chooses."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crosscast.arrays import Floats
from crosscast.dataset.grid import DAY_TICKS, Stamps
from crosscast.errors import UserError
from crosscast.read.cells import labels

NO_TIME = np.datetime64("NaT", "us")
MONTHS = {
    prefix: number
    for number, prefixes in enumerate(
        [
            "jan ene gen",
            "feb fev",
            "mar mrz mrt maa maer",
            "apr avr abr",
            "may mai mei mag",
            "jun juin giu",
            "jul juil lug",
            "aug aou ago",
            "sep set",
            "oct okt ott out",
            "nov",
            "dec dez dic",
        ],
        1,
    )
    for prefix in prefixes.split()
}
ZONES = {"Z": 0, "UTC": 0, "GMT": 0, "BST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3}
ZONES |= {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "JST": 9}

_STAMP = r"^(?P<date>.*?)(?:(?:^|[\s,T_]+)(?P<clock>\d\d?(?::\d\d|\s?[AaPp]\.?[Mm]|\d{4}Z?$).*))?$"
_CLOCK = re.compile(
    r"(?P<hour>\d\d?)(?:[:.h]?(?P<minute>[0-5]\d)(?:[:.]?(?P<second>[0-5]\d(?:[.,]\d+)?))?)? ?"
    r"(?:(?P<half>[AP])\.?M\.?|UHR)? ?(?P<zone>[A-Z]{1,4})? ?"
    r"(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?(?: [-–] .*|\[.*\]| UTC)?",
    re.I,
)
_FILLER = re.compile(r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*|st|nd|rd|th|of|de|m|[年月日년월일]")
_ORDERS = {
    order: rf"{pattern}([ T]%[HI]:%M(:%S(\.%f)?)?( ?%[pz])*)?"
    for order, pattern in {"dmy": r"%d\W%m\W%[Yy]", "mdy": r"%m\W%d\W%[Yy]", "ymd": r"%y\W%m\W%d"}.items()
}
_PERIOD = {"q": "Q", "qtr": "Q", "quarter": "Q", "t": "Q", "w": "W", "wk": "W", "week": "W", "kw": "W"}

Fields = tuple[tuple[str, ...], int | None, str | None]
"""A date's groups of digits, its named month, and Q or W if it counts quarters or weeks."""


@dataclass(frozen=True)
class Spelled:
    """One reading of some cells."""

    wall: Stamps
    """NaT where a cell does not fit."""
    offsets: Floats | None = None
    """Seconds ahead of UTC, where a cell says so."""


def read_stamps(cells: pa.Array, time_format: str | None = None) -> dict[str, Spelled]:
    """The readings that fit the most cells, by order: "dmy", "mdy", "ymd", or "" when there is no doubt."""
    if time_format:
        return {"": _read_with_format(cells, time_format)}
    with suppress(pa.ArrowException):
        wall = cells.cast(pa.timestamp("us"))
        return {"": Spelled(wall.to_numpy(zero_copy_only=False))}
    return _read_spelled(cells, None)


def _read_spelled(cells: pa.Array, orders: list[str] | None) -> dict[str, Spelled]:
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
    fields = list(map(_fields, cells))
    doubtful = any(each and len(each[0]) > 1 and len(each[0][0]) <= 2 for each in fields)
    readings: dict[str, Stamps] = {}
    for order in orders or (list(_ORDERS) if doubtful else [""]):
        days = np.array([_day_number(each, order) for each in fields], np.float64)
        readings[order] = (days * DAY_TICKS).astype("M8[us]")
    fewest = min(np.isnat(days).sum() for days in readings.values())
    return {order: days for order, days in readings.items() if np.isnat(days).sum() == fewest}


def month_number(word: str) -> int | None:
    plain = unicodedata.normalize("NFKD", word.casefold()).encode("ascii", "ignore").decode()
    return MONTHS.get(plain[:4]) or MONTHS.get(plain[:3]) if len(plain) <= 10 else None


def _fields(cell: str) -> Fields | None:
    numbers, month, period = [], None, None
    tokens = re.findall(r"\d+|[^\W\d_]+", unicodedata.normalize("NFKC", cell[:60]).casefold())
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
    return tuple(numbers), month, period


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
        return date(year, 3 * count - 2, 1) if period == "Q" else date.fromisocalendar(year, count, 1)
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
    year = 2000 + int(digits)
    return year if year <= date.today().year + 10 else year - 100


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


def read_numeric_stamps(numbers: Floats) -> Spelled | None:
    """Years, YYYYMM up to YYYYMMDDHHMMSS, spreadsheet day numbers and epochs. None for any other numbers."""
    known = numbers[np.isfinite(numbers)]
    if not len(known):
        return None
    low, high = np.quantile(known, [0.02, 0.98], method="nearest")
    digits = len(str(int(high)))
    if (
        digits in (4, 6, 8, 10, 12, 14)
        and 1500 <= low // 10 ** (digits - 4) <= high // 10 ** (digits - 4) < 2200
    ):
        wall = _read_compact(numbers, digits)
        if np.isnat(wall).sum() - np.isnan(numbers).sum() <= len(known) // 50:
            return Spelled(wall)
    if low >= 15_000 and high < 75_000:
        return Spelled(np.datetime64("1899-12-30", "us") + to_ticks(np.round(numbers * 86_400)))
    for per_second in (1, 1e3, 1e6, 1e9):
        if 1e8 <= high / per_second < 5e9:
            return Spelled(np.round(numbers * (1e6 / per_second)).astype("M8[us]"), np.zeros(len(numbers)))
    return None


def _read_compact(numbers: Floats, digits: int) -> Stamps:
    if digits == 4 and (numbers % 1 > 0).any():
        months = (numbers - 1970) * 12
        whole = np.where(np.abs(months - np.round(months)) < 0.1, np.round(months), np.nan)
        return whole.astype("M8[M]").astype("M8[us]")
    pairs = [numbers // 10**power % 100 for power in range(digits - 6, -1, -2)]
    year = numbers // 10 ** (digits - 4)
    if digits == 6 and len(np.unique(pairs[0][pairs[0] <= 53])) > 26:
        return from_weeks(year, pairs[0])
    return from_parts(year, *pairs)


def from_parts(year: Floats, *parts: Floats) -> Stamps:
    """From year, month, day, hour, minute and second, as far as given; NaT where they make no time."""
    month, day, hour, minute, second = (*parts, *(np.float64(each) for each in (1, 1, 0, 0, 0)[len(parts) :]))
    valid = (year >= 1) & (year <= 9999) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
    valid &= (hour >= 0) & (hour <= 24) & (minute >= 0) & (minute < 60) & (second >= 0) & (second < 60)
    months = np.where(valid, (year - 1970) * 12 + month - 1, np.nan).astype("M8[M]")
    days = months.astype("M8[us]") + to_ticks(np.where(valid, day - 1, np.nan) * 86_400)
    clock = to_ticks(np.where(valid, hour * 3600 + minute * 60 + second, np.nan))
    return np.where(days.astype("M8[M]") == months, days + clock, NO_TIME)


def from_weeks(year: Floats, week: Floats) -> Stamps:
    """The Mondays of ISO weeks."""
    fourth = from_parts(year) + np.timedelta64(3, "D")
    monday = np.busday_offset(fourth.astype("M8[D]"), 0, roll="backward", weekmask="Mon")
    return monday + to_ticks(np.where((week >= 1) & (week <= 53), week - 1, np.nan) * 7 * 86_400)
