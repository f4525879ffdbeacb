"""The regular grid that turns times into whole step numbers and back."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from crosscast.arrays import Ints
from crosscast.errors import UserError

if TYPE_CHECKING:
    import pandas as pd

DAY = 86_400.0
DAY_TICKS = 86_400_000_000
"""Times are counted in microseconds, which reach from the year 1 to 9999."""

Stamps = NDArray[np.datetime64]
Unit = Literal["row", "tick", "business_day", "month", "month_end"]


@dataclass(frozen=True)
class TimeGrid:
    """Plain JSON-able fields only, and no pandas import until a time zone or a text must be handled.

    Steps shorter than a day are counted in UTC when there is a time zone; all others on the wall clock.
    """

    frequency: str
    """A pandas alias such as 15min, B, W-MON, MS or ME; "row" when the rows have no times."""
    first: str = ""
    """The stamp of step 0, on the clock that steps are counted on."""
    unit: Unit = "row"
    size: int = 1
    """Units per step."""
    lead: int = 0
    """Units from the start of a step to its stamp: 14 minutes for quarter hours stamped :14, :29 ..."""
    timezone: str | None = None

    @property
    def seconds(self) -> float | None:
        """The mean length of a step (a business day counts as 7/5 days); None without times."""
        if self.unit == "row":
            return None
        if self.unit == "tick":
            return self.size / 1e6
        return self.size * DAY * (7 / 5 if self.unit == "business_day" else 365.25 / 12)

    @property
    def seasons(self) -> tuple[int, ...]:
        """The cycles that this frequency can hold, in steps, main one first: (96, 672), (7, 364), ()."""
        cycles: tuple[int, ...]
        if self.unit == "tick":
            days = (1, 7) if self.within_day else (7, 364)
            cycles = tuple(count * DAY_TICKS for count in days)
        else:
            cycles = {"row": (), "business_day": (5, 260)}.get(self.unit, (12,))
        return tuple(cycle // self.size for cycle in cycles if cycle > self.size and cycle % self.size == 0)

    @property
    def season(self) -> int:
        """The main one; 1 where there is none."""
        return next(iter(self.seasons), 1)

    @property
    def within_day(self) -> bool:
        return self.unit == "tick" and self.size < DAY_TICKS

    @property
    def counts_in_utc(self) -> bool:
        return self.timezone is not None and self.within_day

    def times(self, steps: Ints) -> "pd.Index[Any]":
        """The stamps that users see: with their usual offset and time zone, or row numbers."""
        import pandas as pd

        if self.unit == "row":
            return pd.Index(np.asarray(steps, np.int64) * self.size + self.lead)
        index = pd.DatetimeIndex(self.stamps(steps))
        if self.timezone is None:
            return index
        if self.within_day:
            return index.tz_localize("UTC").tz_convert(self.timezone)
        earlier = np.ones(len(index), bool)
        return index.tz_localize(self.timezone, ambiguous=earlier, nonexistent="shift_forward")

    def local(self, steps: Ints) -> Stamps:
        """Wall-clock times, for calendar features."""
        if self.timezone is None or not self.within_day:
            return self.stamps(steps)
        return wall_clock(self.stamps(steps), self.timezone)

    def stamps(self, steps: Ints) -> Stamps:
        """The stamps of these steps, on the clock that steps are counted on."""
        if self.unit == "row":
            raise ValueError("the rows have no times")
        first = np.datetime64(self.first, "us")
        units = np.asarray(steps, np.int64) * self.size
        if self.unit == "tick":
            return first + units.astype("m8[us]")
        day, month = first.astype("M8[D]"), first.astype("M8[M]")
        if self.unit == "business_day":
            return np.busday_offset(day, units) + (first - day)
        months = month + units.astype("m8[M]")
        days = (months + np.timedelta64(1, "M")).astype("M8[D]") - np.timedelta64(1, "D")
        if self.unit == "month":
            days = np.minimum(days, months.astype("M8[D]") + (day - month))
        return days + (first - day)

    def steps(self, stamps: Stamps) -> Ints:
        """The step that holds each time; the inverse of `stamps`."""
        first = np.datetime64(self.first, "us")
        if self.unit == "tick":
            units = (stamps - first).view(np.int64)
        elif self.unit == "business_day":
            days = np.busday_offset(stamps.astype("M8[D]"), 0, roll="backward")
            units = np.busday_count(first.astype("M8[D]"), days)
        else:
            units = (stamps.astype("M8[M]") - first.astype("M8[M]")).view(np.int64)
        units += self.lead
        units //= self.size
        return units

    def first_step_from(self, time: str) -> int:
        """The first step stamped at or after `time`. UserError if it is not a time."""
        step, late = self._locate(time)
        return step + (late > 0)

    def last_step_until(self, time: str) -> int:
        """The last step stamped at or before `time`. UserError if it is not a time."""
        step, late = self._locate(time)
        return step - (late < 0)

    def _locate(self, time: str) -> tuple[int, int]:
        """The step that holds a time, and how long after that step's stamp the time is."""
        if self.unit == "row":
            if not re.fullmatch(r"-?\d{1,15}", time.strip()):
                raise UserError(f'the rows have no dates, so "{time}" must be a row number.')
            return divmod(int(time) - self.lead, self.size)
        moment = parse_time(time, self.timezone)
        if self.timezone and self.within_day:
            moment = moment.tz_convert("UTC")
        stamp = np.array([moment.tz_localize(None).to_datetime64()], "M8[us]")
        step = self.steps(stamp)
        return int(step[0]), int((stamp - self.stamps(step)).view(np.int64)[0])


def occurring(steps: Ints) -> tuple[Ints, Ints]:
    """The distinct steps in order, and the place of each step among them.

    Counting is quicker than sorting, unless they lie far apart.
    """
    if not len(steps) or np.ptp(steps) > 10 * len(steps):
        return np.unique(steps, return_inverse=True)
    first = steps.min()
    present = np.bincount(steps - first) > 0
    return np.flatnonzero(present) + first, (np.cumsum(present, dtype=np.int32) - 1)[steps - first]


def parse_time(text: str, timezone: str | None, key: str | None = None) -> "pd.Timestamp":
    """A time that a user typed, in the data's zone. The year comes first, which leaves no doubt."""
    import pandas as pd

    try:
        if not re.match(r"\s*\d{4}", text):
            raise ValueError(text)
        moment = pd.Timestamp(text)
    except (ValueError, OverflowError):
        raise UserError(
            f'"{text}" is not a time. Write it like 2018-01-25 or 2018-01-25 06:00.', key
        ) from None
    if timezone is None:
        return moment.tz_localize(None)
    if moment.tzinfo is None:
        return moment.tz_localize(timezone, ambiguous=True, nonexistent="shift_forward")
    return moment.tz_convert(timezone)


def wall_clock(utc: Stamps, timezone: str) -> Stamps:
    import pandas as pd

    index = pd.DatetimeIndex(utc.ravel()).tz_localize("UTC").tz_convert(timezone)
    return index.tz_localize(None).to_numpy("M8[us]").reshape(utc.shape)
