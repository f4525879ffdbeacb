"""The Metric interface: a formula for one target, apart from how targets are pooled."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from crosscast.abilities import Statistic
from crosscast.arrays import Floats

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
