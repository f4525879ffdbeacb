"""The regular grid that turns times into whole step numbers and back."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from crosscast.arrays import Ints

if TYPE_CHECKING:
    import pandas as pd

DAY = 86_400.0


@dataclass(frozen=True)
class TimeGrid:
    """Plain JSON-able fields only, and no pandas import until a time zone or a text must be handled."""

    frequency: str
    """A pandas alias such as 15min, B, W-MON, MS or ME; "row" when the rows have no times."""
    first: str = ""

    @property
    def seconds(self) -> float | None:
        """The mean length of a step (a business day counts as 7/5 days); None without times."""
        raise NotImplementedError

    @property
    def seasons(self) -> tuple[int, ...]:
        """The cycles that this frequency can hold, in steps, main one first: (96, 672), (7, 364), (12,), ()."""
        raise NotImplementedError

    def times(self, steps: Ints) -> "pd.Index[Any]":
        """The stamps that users see: with their usual offset and time zone, or row numbers."""
        raise NotImplementedError

    def local(self, steps: Ints) -> NDArray[np.datetime64]:
        """Wall-clock times, for calendar features."""
        raise NotImplementedError

    def first_step_from(self, time: str) -> int:
        """The first step stamped at or after `time`. UserError if it is not a time."""
        raise NotImplementedError

    def last_step_until(self, time: str) -> int:
        """The last step stamped at or before `time`. UserError if it is not a time."""
        raise NotImplementedError
