"""The Metric interface: a formula for one target, apart from how targets are pooled."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from crosscast.abilities import Statistic
from crosscast.arrays import Floats, Ints
from crosscast.dataset import Dataset

Better = Literal["lower", "higher", "zero", "neither"]


def as_loss(score: Any, better: str) -> Any:
    """Scores turned so that lower is better."""
    return -score if better == "higher" else abs(score) if better == "zero" else score


@dataclass(frozen=True, eq=False)
class Scored:
    """Forecasts beside what happened. Arrays broadcast to [origins, horizon, targets]; NaN is not scored."""

    actual: Floats
    forecast: Floats
    quantiles: Floats
    """With one more axis, for `levels`."""
    levels: tuple[float, ...]
    naive_error: Floats
    """The seasonal naive forecast's MAE on the series' rows before the part being scored."""
    deviation: Floats
    """The standard deviation of the series' training rows."""
    naive_squared_error: Floats
    """The seasonal naive forecast's MSE on the same rows as `naive_error`."""
    mean_actual: float = 0.0
    """Of all the targets being scored. They may come in several batches."""
    data: Dataset | None = field(default=None, repr=False)
    origins: Ints | None = field(default=None, repr=False)
    span: int = 1
    """The steps that each value covers: more than one for a total."""

    @cached_property
    def series(self) -> NDArray[np.object_]:
        """[origins, 1, 1] The name of each origin's series."""
        assert self.data and self.origins is not None
        return np.array(self.data.series, object)[self.data.series_of(self.origins), None, None]

    @cached_property
    def times(self) -> NDArray[Any]:
        """[origins, horizon, 1] Each target's local time as datetime64; without dates, its row number."""
        assert self.data and self.origins is not None
        grid, steps = self.data.grid, self.data.steps[self.data.ahead(self.origins, self.actual.shape[1])]
        return (grid.local(steps) if grid.seconds else steps * grid.size + grid.lead)[..., None]

    @property
    def hours(self) -> float | None:
        """How long each value's period is; None without dates."""
        grid = self.data.grid if self.data else None
        seconds = grid and (grid.size / 1e6 if grid.unit == "tick" else grid.seconds)
        return self.span * seconds / 3600 if seconds else None

    @cached_property
    def error(self) -> Floats:
        return self.forecast - self.actual


@dataclass(frozen=True)
class Metric:
    terms: Callable[[Scored], Floats | tuple[Floats, ...]]
    """One or more values for each target. A target whose first is not finite is left out, and counted."""
    finish: Callable[..., Floats] = lambda mean: mean
    """The metric, from the mean of each term."""
    per_series: bool = False
    """Finish each series, then average the series; otherwise all targets are pooled."""
    better: Better = "lower"
    """Which way is better: "zero" is for a signed metric, and one that is "neither" cannot rank models."""
    needs_quantiles: bool = False
    undefined: str = "it is undefined there"
    """Why a target may be left out."""
    rewards: Statistic | None = None
    """The point forecast that scores best on it, which `point: auto` follows."""

    def tally(self, scored: Scored) -> list[np.ndarray]:
        """Whether each target counts, and then each term, with 0 for those that do not."""
        with np.errstate(all="ignore"):
            terms = self.terms(scored)
        terms = terms if isinstance(terms, tuple) else (terms,)
        kept = np.isfinite(terms[0]) & ~np.isnan(scored.actual)
        return [kept, *(np.where(kept, each, 0) for each in terms)]
