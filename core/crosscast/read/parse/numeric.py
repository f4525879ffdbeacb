"""Times that are held as numbers: in one column, or as year, month, day and so on."""

import numpy as np

from crosscast.arrays import Floats
from crosscast.dataset.grid import Stamps
from crosscast.read.parse.stamps import Spelled, to_ticks

WEEK_FORMAT = "%G%V"
NO_TIME = np.datetime64("NaT", "us")


def read_numbers(numbers: Floats) -> Spelled | None:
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
        if digits == 6 and _are_weeks(known):
            return read_weeks(numbers)
        wall = _read_compact(numbers, digits)
        if np.isnat(wall).sum() - np.isnan(numbers).sum() <= len(known) // 50:
            return Spelled(wall)
    if low >= 15_000 and high < 75_000:
        return Spelled(np.datetime64("1899-12-30", "us") + to_ticks(np.round(numbers * 86_400)))
    for per_second in (1, 1e3, 1e6, 1e9):
        if 1e8 <= high / per_second < 5e9:
            return Spelled(np.round(numbers * (1e6 / per_second)).astype("M8[us]"), np.zeros(len(numbers)))
    return None


def _are_weeks(numbers: Floats) -> bool:
    """YYYYWW, as opposed to YYYYMM and YYMMDD."""
    last, middle = numbers % 100, numbers // 100 % 100
    return len(np.unique(last[last > 12])) > 3 and last.max() <= 53 and (last.max() > 31 or middle.max() > 12)


def read_weeks(numbers: Floats) -> Spelled:
    return Spelled(from_weeks(numbers // 100, numbers % 100), time_format=WEEK_FORMAT)


def _read_compact(numbers: Floats, digits: int) -> Stamps:
    if digits == 4 and (numbers % 1 > 0).any():
        months = (numbers - 1970) * 12
        whole = np.where(np.abs(months - np.round(months)) < 0.1, np.round(months), np.nan)
        return whole.astype("M8[M]").astype("M8[us]")
    pairs = [numbers // 10**power % 100 for power in range(digits - 6, -1, -2)]
    return from_parts(numbers // 10 ** (digits - 4), *pairs)


def from_parts(year: Floats, *parts: Floats) -> Stamps:
    """From year, month, day, hour, minute and second, as far as given; NaT where they make no time."""
    month, day, hour, minute, second = list(parts) + list(np.array([1, 1, 0, 0, 0])[len(parts) :])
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
