"""Series cut at their origins: all that a plain forecaster is shown."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crosscast.arrays import Floats, Ints
from crosscast.dataset import Dataset
from crosscast.forecast.baselines import Baseline


class History(NamedTuple):
    series: str
    values: Floats
    """[steps, targets] Original units, from the series' start to the origin. NaN is missing."""
    past: dict[str, Floats]
    """Covariates over the same steps. A category is its index."""
    future: dict[str, Floats]
    """Covariates over those steps and the horizon."""
    static: dict[str, float]


@dataclass(frozen=True, eq=False)
class Histories:
    """Iterate for each origin's `History`, or use `latest` for all at once."""

    _data: Dataset
    _origins: Ints
    horizon: int
    levels: tuple[float, ...] = ()
    """The quantiles that the model may forecast instead of one value."""
    _covariates: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self._origins)

    def __iter__(self) -> Iterator[History]:
        data = self._data
        covariates = [data.covariate(name) for name in self._covariates]
        for series, origin in zip(data.series_of(self._origins), self._origins, strict=True):
            seen, known = (slice(data.starts[series], origin + 1 + extra) for extra in (0, self.horizon))
            past = {each.name: each.values[seen] for each in covariates if each.role == "past"}
            future = {each.name: each.values[known] for each in covariates if each.role == "future"}
            static = {each.name: float(each.values[series]) for each in covariates if each.role == "static"}
            yield History(data.series[series], data.values[seen], past, future, static)

    def categories(self, covariate: str) -> tuple[str, ...] | None:
        """What the indices of a text covariate stand for; None for a numeric one."""
        return self._data.covariate(covariate).categories

    def latest(self, period: int = 1) -> Floats:
        """[origins, horizon, targets] For each step, the last value seen a whole number of periods before.

        Where there is none it is the last value of all, and 0 for a target that was never seen.
        """
        return self._forecast(Baseline("", season=period))

    def recent_mean(self, steps: int) -> Floats:
        """[origins, horizon, targets] The mean of the last `steps` rows; if none is known, the last value."""
        return self._forecast(Baseline("", steps=steps))

    def _forecast(self, baseline: Baseline) -> Floats:
        result = np.empty((len(self), self.horizon, len(self._data.targets)))
        for chosen, history in self._data.histories(self._origins):
            result[chosen] = baseline.forecast(history, self.horizon)
        return result
