"""Time zones: which one the stamps are in, and what instants they name."""

from datetime import UTC
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from crosscast.arrays import Floats, Ints
from crosscast.dataset.grid import Stamps
from crosscast.errors import UserError, suggest
from crosscast.read.parse.stamps import to_ticks

LIKELY = (
    *("Europe/London", "Europe/Berlin", "Europe/Helsinki", "Australia/Sydney", "Pacific/Auckland"),
    *("America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles"),
)


def check_zone(name: str) -> None:
    try:
        pd.Timestamp(0, tz=name)
    except (KeyError, ValueError, OSError):
        hint = suggest(name, sorted(available_timezones()))
        hint = hint if hint.startswith("Did") else "Use a name like Europe/London."
        raise UserError(f'no time zone "{name}". {hint}', "data.timezone") from None


def zone_from_offsets(wall: Stamps, offsets: Floats, notes: list[str]) -> str:
    """A zone that gives every stamp its offset, so that forecast dates follow the same clock changes."""
    known = ~np.isnan(offsets) & ~np.isnat(wall)
    instants = wall[known] - to_ticks(offsets[known])
    order = np.argsort(instants)
    instants, offsets = instants[order], offsets[known][order]
    changes = np.flatnonzero(np.diff(offsets))[:100]
    if len(changes):
        probes = [(instants[at].item().replace(tzinfo=UTC), offsets[at]) for at in {*changes, *(changes + 1)}]

        def fits(name: str) -> bool:
            return all(
                time.astimezone(ZoneInfo(name)).utcoffset().total_seconds() == ahead for time, ahead in probes
            )

        if name := next(filter(fits, LIKELY), None) or next(
            filter(fits, sorted(available_timezones())), None
        ):
            notes.append(f"The offsets from UTC are those of {name}; set `timezone` for another zone.")
            return name
        notes.append("The offsets from UTC fit no one zone, so times are shown at the last; set `timezone`.")
    hours, minutes = divmod(abs(int(offsets[-1])) // 60, 60)
    return f"{'-' if offsets[-1] < 0 else '+'}{hours:02}:{minutes:02}" if offsets[-1] else "UTC"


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


def in_repeated_hour(wall: Stamps) -> np.ndarray:
    """Whether clocks somewhere go back at these times: on a weekend night in spring or autumn."""
    index = pd.DatetimeIndex(wall)
    night = ((index.day_of_week == 6) & (index.hour < 4)) | ((index.day_of_week == 5) & (index.hour == 23))
    day = index.month * 100 + index.day
    return night & (((day >= 924) & (day <= 1107)) | ((day >= 325) & (day <= 407)))
