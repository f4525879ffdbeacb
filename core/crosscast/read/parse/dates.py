"""The spellings of dates. A column is read in every order that fits, and the caller chooses."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import date
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from crosscast.arrays import Flags, Floats
from crosscast.dataset.grid import DAY_TICKS, Stamps
from crosscast.read.cells import TOTAL, month_number, mostly

_FILLER = re.compile(r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*|st|nd|rd|th|of|de|m|fy|[年月日년월일]")
_WEEKDAY = re.compile(r"^[^\W\d]{2,10}\.?,? (?=\d\d?([./]\d\d?[./]|\.? [^\W\d]{3}.* )\d{2,4}$)")
_PERIOD = {"q": "Q", "qtr": "Q", "quarter": "Q", "t": "Q", "w": "W", "wk": "W", "week": "W", "kw": "W"}


class Fields(NamedTuple):
    numbers: tuple[str, ...]
    month: int | None
    """If it is given by name."""
    period: str | None
    """Q or W, if the date counts quarters or weeks."""

    @property
    def needs_order(self) -> bool:
        if len(self.numbers) < 2 or len(self.numbers[0]) > 2:
            return False
        return not (self.month and len(self.numbers[-1]) == 4)


def read_dates(cells: Sequence[str], orders: list[str] | None) -> dict[str, Stamps]:
    if len(cells) > 1 and all(map(_is_fiscal_year, cells[:5])):
        cells = [f"{cell[:4]}-01" if _is_fiscal_year(cell) else "" for cell in cells]
    if mostly(_WEEKDAY.match, cells):
        cells = [cell if TOTAL.match(cell) else _WEEKDAY.sub("", cell) for cell in cells]
    fields = list(map(_fields, cells))
    like_years = mostly(re.compile(r"[^\W\d]+\.?(\S| ')\d\d$").match, cells)
    misleading = _misleading([each for each in dict.fromkeys(fields) if each and each.numbers], like_years)
    fields = [None if each in misleading else each for each in fields]
    short = np.array(
        [each is not None and max(map(len, each.numbers), default=0) < 4 for each in fields], bool
    )
    doubtful = any(each and each.needs_order for each in fields)
    readings = {}
    for order in orders or (["dmy", "mdy", "ymd"] if doubtful else [""]):
        days = np.array([_day_number(each, order) for each in fields], np.float64)
        readings[order] = _in_one_span((days * DAY_TICKS).astype("M8[us]"), short)
    fewest = min(np.isnat(days).sum() for days in readings.values())
    return {order: days for order, days in readings.items() if np.isnat(days).sum() == fewest}


def full_years(years: Floats) -> Floats:
    """Two-digit years as the shortest span that ends no later than ten years from now."""
    years, are_short = np.where(years < 100, _latest(years), years), not (years >= 100).any()
    taken = np.unique(years[~np.isnan(years)])
    gaps = np.diff(taken)
    if are_short and len(gaps) and 0 < 100 - np.ptp(taken) < gaps.max():
        return np.where(years > taken[gaps.argmax()], years - 100, years)
    return years


def _latest(years: Any) -> Any:
    last = date.today().year + 10
    return last - (last - years) % 100


def _in_one_span(days: Stamps, short: Flags) -> Stamps:
    """Dates from Jan-20 to Dec-99 do not jump a century. `short` marks those with two-digit years."""
    short = short & ~np.isnat(days)
    months = days[short].astype("M8[M]")
    years = months.view(np.int64) // 12 + 1970.0
    days[short] += (months + (12 * (full_years(years % 100) - years)).astype("m8[M]")).astype(
        "M8[D]"
    ) - months
    return days


def _is_fiscal_year(cell: str) -> bool:
    match = re.fullmatch(r"(\d{4})[-/–](\d\d)?(\d\d)", cell)
    return match is not None and (int(match[1]) + 1) % 100 == int(match[3])


def _misleading(fields: list[Fields], like_years: bool) -> set[Fields]:
    """The dates that could be read, but only wrongly. `like_years`: they are spelled Jan-15 or Jan '15."""
    # A spreadsheet that expects the other order converts just the dates up to the 12th.
    converted = {each for each in fields if len(each.numbers) == 3 and len(each.numbers[0]) == 4}
    left = (
        max(map(int, each.numbers[:2])) for each in fields if len(each.numbers) == 3 and each not in converted
    )
    if converted and min(left, default=0) > 12 and all(int(each.numbers[2]) <= 12 for each in converted):
        return converted
    named = [(month, int(numbers[0])) for numbers, month, _ in fields if month and len(numbers) == 1]
    if len(named) > 1 and _are_days(named, like_years):
        return set(fields)
    # Quarters among months are subtotals.
    quarters = {each for each in fields if each.period}
    return quarters if 2 * len(quarters) < len(fields) else set()


def _are_days(named: list[tuple[int, int]], like_years: bool) -> bool:
    """Whether Jan 15 is a day without a year: the number runs faster than the month, and as days do."""
    months, numbers = np.array(named).T
    if numbers.min() < 1 or numbers.max() > 31 or np.mean(np.diff(months) == 0) <= 0.5:
        return False
    if np.ptp(months) == 0:
        return bool(numbers.max() > 29 or not like_years)
    # Months that were sorted by name repeat the same years for each.
    filled = len(numbers) / (len(set(months)) * (np.ptp(numbers) + 1))
    return bool(np.ptp(numbers) > 13 and (numbers.max() > 29 or filled < 0.8))


@lru_cache(1 << 14)
def _fields(cell: str) -> Fields | None:
    numbers, month, period = [], None, None
    cell = re.sub(r"(?<=.{8}) [-–] .{8,}", "", cell[:60])  # the end of a span, such as a week
    cell = re.sub(r"第?([一二三四1-4])季度", lambda match: f" Q{unicodedata.numeric(match[1]):.0f}", cell)
    cell = re.sub(r"^FY\W?(\d\d|\d{4})$|^(\d{4})年$", r"\1\2 Q1", cell)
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
    return Fields(tuple(numbers), month, period)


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
    if len(digits) not in (2, 4):
        raise ValueError(digits)
    return int(digits if len(digits) == 4 else _latest(int(digits)))
