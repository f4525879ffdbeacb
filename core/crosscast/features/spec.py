"""A model's features with every `auto` resolved: plain data that is saved with the model."""

from dataclasses import dataclass
from typing import Literal

from crosscast.dataset import Role

Scale = Literal["standard", "minmax", "robust", "none"]
Period = Literal["day", "week", "year"]


@dataclass(frozen=True)
class Lag:
    """The mean of the values that were observed 1, 2 ... `cycles` times `steps` earlier."""

    steps: int
    cycles: int = 1
    seasonal: bool = False
    """If so, a step more than a cycle ahead takes the latest cycles that are known, instead of fewer."""


@dataclass(frozen=True)
class Cycle:
    period: Period
    harmonics: int


@dataclass(frozen=True)
class MonthDay:
    day: int
    """1 is the first of the month, and -1 its last day."""
    roll: Literal["forward", "backward"] | None = None
    """How it moves to a weekday when it falls on a weekend, as a pay day does."""

    def __str__(self) -> str:
        moved = {None: "", "forward": ", or the Monday after", "backward": ", or the Friday before"}[
            self.roll
        ]
        return f"day {abs(self.day)} {'of' if self.day > 0 else 'from the end of'} the month{moved}"


@dataclass(frozen=True)
class HolidayDay:
    """The day that lies `offset` days after a public holiday."""

    holiday: str | None
    """A date on which it fell, since names change between releases of the library. None is any holiday."""
    offset: int

    def __str__(self) -> str:
        holiday = f"the holiday that fell on {self.holiday}" if self.holiday else "any holiday"
        return f"day {self.offset:+} from {holiday}" if self.offset else holiday


SpecialDay = MonthDay | HolidayDay


@dataclass(frozen=True)
class SeasonalFill:
    """The first `carry` rows of a gap repeat the last value, and later ones the value a `period` before."""

    period: int
    carry: int


@dataclass(frozen=True)
class Input:
    """A covariate in use."""

    name: str
    role: Role
    vocabulary: tuple[str, ...] | None = None
    """The categories that get a channel. Any other has no effect."""
    flag: bool = False
    """Only ever 0 or 1, and so not scaled."""

    @property
    def channels(self) -> int:
        return 1 if self.vocabulary is None else len(self.vocabulary)


@dataclass(frozen=True)
class Features:
    uses: tuple[str, ...] = ()
    scale: Scale = "standard"
    scales_targets: bool = True
    """False if `scale` is for the covariates alone."""
    log: bool = False
    relative: bool = False
    """Whether each series is first divided by a unit of its own, which a logarithm would depend on."""
    outliers: bool = False
    """Whether spikes are left out, and inputs and forecasts kept near what has been seen."""
    fill: SeasonalFill | None = None
    center: Literal["last", "mean", "none"] = "none"
    gain: float = 1.0
    """Brings centred values, which are small in a smooth series, back to about unit size."""
    level: bool = False
    """Whether the value that centring subtracts is an extra static input."""
    adaptive: bool = False
    """See `Task.adaptive`."""
    calendar: tuple[Cycle, ...] = ()
    holidays: str | None = None
    special_days: tuple[SpecialDay, ...] = ()
    lags: tuple[Lag, ...] = ()
    inputs: tuple[Input, ...] = ()

    def of(self, role: Role) -> list[Input]:
        return [each for each in self.inputs if each.role == role]

    def channels(self, role: Role) -> int:
        return sum(each.channels for each in self.of(role))

    @property
    def calendar_channels(self) -> int:
        cycles = sum(2 * cycle.harmonics for cycle in self.calendar)
        return cycles + (self.holidays is not None) + len(self.special_days)
