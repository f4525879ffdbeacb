"""Fourier terms for the time of day, week and year, and public holidays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from crosscast.arrays import Floats, Ints
from crosscast.dataset import Dataset
from crosscast.dataset.grid import occurring
from crosscast.errors import UserError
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
        columns.append(_holidays(features.holidays, times, data.grid.local(steps + 1))[:, None])
    return np.hstack(columns, dtype=np.float32), places.astype(np.int32, copy=False)


def phase(times: NDArray[np.datetime64], period: Period) -> Floats:
    """How far through its day, week or year each time is, from 0 to 1."""
    unit = {"day": "D", "week": "W", "year": "Y"}[period]
    start = times.astype(f"datetime64[{unit}]")
    return (times - start) / ((start + 1).astype("datetime64[D]") - start.astype("datetime64[D]"))


def holiday_calendar(place: str, years: range | None = None) -> Any:
    import holidays

    country, _, region = place.upper().partition("-")
    try:
        return holidays.country_holidays(country, subdiv=region or None, years=years)
    except NotImplementedError:
        problem = f'no holidays are known for "{place}". Use an ISO code such as GB, US or GB-ENG.'
        raise UserError(problem, "features.holidays") from None


def _holidays(place: str, starts: NDArray[np.datetime64], stops: NDArray[np.datetime64]) -> Ints:
    """The number of holidays on the day of each step, or before the next one for a step of several days."""
    first, last = (each.astype("datetime64[Y]").astype(int) + 1970 for each in (starts.min(), stops.max()))
    days = np.array(sorted(holiday_calendar(place, range(first, last + 1))), "datetime64[D]")
    begin = starts.astype("datetime64[D]")
    long_steps = np.median(stops - starts) > np.timedelta64(1, "D")
    end = stops.astype("datetime64[D]") if long_steps else begin + 1
    return np.searchsorted(days, end) - np.searchsorted(days, begin)
