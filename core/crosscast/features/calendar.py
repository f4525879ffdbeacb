"""Fourier terms for the time of day, week and year, and public holidays."""

import numpy as np
from numpy.typing import NDArray

from crosscast.arrays import Floats, Ints
from crosscast.dataset import Dataset, TimeGrid
from crosscast.dataset.grid import occurring
from crosscast.errors import UserError
from crosscast.features.public_holidays import KEY, holidays_in, require_region, require_years
from crosscast.features.spec import Features, Period

PERIOD_SECONDS: dict[Period, float] = {"day": 86_400.0, "week": 7 * 86_400.0, "year": 365.2425 * 86_400.0}


def calendar_terms(data: Dataset, features: Features) -> tuple[Floats, Ints]:
    """A table [steps, channels], and for each row of the data its row in that table."""
    if not features.calendar_channels:
        return np.zeros((0, 0), np.float32), np.zeros(0, np.int32)
    steps, places = occurring(data.steps)
    times = data.grid.local(steps)
    columns = []
    for cycle in features.calendar:
        angles = 2 * np.pi * phase(times, cycle.period)[:, None] * np.arange(1, cycle.harmonics + 1)
        columns += [np.sin(angles), np.cos(angles)]
    if features.holidays:
        columns.append(_holidays(features.holidays, data.grid, steps)[:, None])
    return np.hstack(columns, dtype=np.float32), places.astype(np.int32, copy=False)


def phase(times: NDArray[np.datetime64], period: Period) -> Floats:
    """How far through its day, week or year each time is, from 0 to 1."""
    unit = {"day": "D", "week": "W", "year": "Y"}[period]
    start = times.astype(f"datetime64[{unit}]")
    return (times - start) / ((start + 1).astype("datetime64[D]") - start.astype("datetime64[D]"))


def check_holidays(place: str, grid: TimeGrid, steps: Ints) -> None:
    """Before training: that the place is exact enough, and its holidays known over all these steps."""
    require_region(place)
    years = _years(*_days(grid, steps))
    require_years(place, years)
    if not holidays_in(place, years):
        raise UserError(f'"{place}" has no public holidays in the years of this data. Remove it.', KEY)


def _holidays(place: str, grid: TimeGrid, steps: Ints) -> Ints:
    """The number of holidays in each step's days."""
    begin, end = _days(grid, steps)
    years = _years(begin, end)
    require_years(place, years[-1:])  # a saved model's forecast may reach further than its run did
    days = np.array(holidays_in(place, years), "datetime64[D]")
    return np.searchsorted(days, end) - np.searchsorted(days, begin)


def _days(grid: TimeGrid, steps: Ints) -> tuple[NDArray[np.datetime64], NDArray[np.datetime64]]:
    """Each step's day and the next; or, for steps of several days, its first and that of the next step."""
    starts, stops = grid.local(steps), grid.local(steps + 1)
    begin = starts.astype("datetime64[D]")
    long_steps = np.median(stops - starts) > np.timedelta64(1, "D")
    return begin, stops.astype("datetime64[D]") if long_steps else begin + 1


def _years(begin: NDArray[np.datetime64], end: NDArray[np.datetime64]) -> range:
    first, last = (
        int(each.astype("datetime64[Y]").astype(int)) + 1970 for each in (begin.min(), end.max() - 1)
    )
    return range(first, last + 1)
