"""Times that are held as numbers: in one column, or as year, month, day and so on."""

import numpy as np

from crosscast.arrays import Floats
from crosscast.dataset.grid import Stamps
from crosscast.experiment.schema import Weeks
from crosscast.read.parse.stamps import to_ticks
from crosscast.read.specification import TimeFormat

NO_TIME = np.datetime64("NaT", "us")
_FIRST_WEEKS = {"iso": (1, "Mon"), "epidemiological": (1, "Sun"), "retail": (2, "Sun")}
"""Week 1 holds the 4th of this month, and starts on this day."""


def from_numbers(numbers: Floats, form: TimeFormat) -> Stamps:
    if form.kind == "steps":
        return np.where((numbers % 1 == 0) & (numbers < 1e15), numbers, np.nan).astype("M8[us]")
    if form.kind == "spreadsheet":
        return np.datetime64("1899-12-30", "us") + to_ticks(np.round(numbers * 86_400))
    if form.kind == "epoch":
        return np.round(numbers * (1e6 / form.size)).astype("M8[us]")
    return _read_compact(numbers, form.size) if form.kind == "digits" else np.full(len(numbers), NO_TIME)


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


def from_weeks(year: Floats, week: Floats, numbering: Weeks) -> Stamps:
    """The first day of each week; NaT for one that its year does not have."""

    def first_day(year: Floats) -> Stamps:
        if numbering == "january":
            return from_parts(year)
        month, weekday = _FIRST_WEEKS[numbering]
        fourth = from_parts(year, np.full(len(year), month), np.full(len(year), 4)).astype("M8[D]")
        return np.busday_offset(fourth, 0, roll="backward", weekmask=weekday)

    days = first_day(year) + to_ticks(np.where((week >= 1) & (week <= 53), week - 1, np.nan) * 7 * 86_400)
    return np.where(days < first_day(year + 1), days, NO_TIME)
