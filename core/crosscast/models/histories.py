"""Series cut at their origins: all that a plain forecaster is shown."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crosscast.arrays import Floats, Ints, fill_forward
from crosscast.dataset import Dataset


class History(NamedTuple):
    series: str
    values: Floats
    """[steps, targets] Original units, from the series' start to the origin. NaN is missing."""
    past: dict[str, Floats]
    """Covariates over the same steps. A category is its index."""
    future: dict[str, Floats]
    """Covariates over those steps and the horizon."""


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
            yield History(data.series[series], data.values[seen], past, future)

    def categories(self, covariate: str) -> tuple[str, ...] | None:
        """What the indices of a text covariate stand for; None for a numeric one."""
        return self._data.covariate(covariate).categories

    def latest(self, period: int = 1) -> Floats:
        """[origins, horizon, targets] For each step, the last value seen a whole number of periods before.

        Where there is none it is the last value of all, and 0 for a target that was never seen.
        """
        data, ahead = self._data, np.arange(1, self.horizon + 1)
        back = ahead + period * (-ahead // period)
        result = np.empty((len(self), self.horizon, len(data.targets)))
        for chosen, values, owners, origins in data.stacked_histories(self._origins):
            rows = origins[:, None] + back
            found = fill_forward(values, period)[owners[:, None], np.maximum(rows, 0)]
            lacking = np.isnan(found) | (rows[..., None] < 0)
            result[chosen] = np.where(lacking, fill_forward(values)[owners, origins, None], found)
        return np.nan_to_num(result, copy=False)
