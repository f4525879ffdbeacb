"""The instants that wall-clock times name, around a change of the clocks."""

import numpy as np
import pandas as pd

from crosscast.arrays import Flags, Floats, Ints
from crosscast.dataset.grid import Stamps
from crosscast.read.parse.stamps import to_ticks


def to_utc(wall: Stamps, offsets: Floats, codes: Ints, series: Ints, zone: str) -> tuple[Stamps, Ints]:
    """Distinct instants, NaT where the clock skipped, and each row's index into them.

    When the clocks go back, a series' first row at a repeated time is the earlier one.
    """
    stated = ~np.isnan(offsets)
    if stated.all():
        return wall - to_ticks(offsets), codes
    index = pd.DatetimeIndex(wall)
    earlier, later = (
        index.tz_localize(zone, ambiguous=np.full(len(index), summer), nonexistent="NaT")
        .tz_convert(None)
        .to_numpy("M8[us]")
        for summer in (True, False)
    )
    earlier, later = np.minimum(earlier, later), np.maximum(earlier, later)
    twice = (later > earlier) & ~stated
    instants = np.concatenate([np.where(stated, wall - to_ticks(offsets), earlier), later[twice]])
    rows = np.flatnonzero(twice[codes])
    if len(rows):
        probe = wall[codes[:10_000]]
        rows = rows[::-1] if np.sum(probe[1:] < probe[:-1]) > np.sum(probe[1:] > probe[:-1]) else rows
        minutes = wall[codes[rows]].astype("M8[m]").view(np.int64)
        repeats = rows[pd.DataFrame({"series": series[rows], "minute": minutes}).duplicated().to_numpy()]
        codes = codes.copy()
        codes[repeats] = len(wall) + np.cumsum(twice)[codes[repeats]] - 1
    return instants, codes


def in_repeated_hour(wall: Stamps) -> Flags:
    """Whether clocks somewhere go back at these times: on a weekend night in spring or autumn."""
    index = pd.DatetimeIndex(wall)
    night = ((index.day_of_week == 6) & (index.hour < 4)) | ((index.day_of_week == 5) & (index.hour == 23))
    day = index.month * 100 + index.day
    return night & (((day >= 924) & (day <= 1107)) | ((day >= 325) & (day <= 407)))
