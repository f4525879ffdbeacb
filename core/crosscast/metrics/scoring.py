"""Scores forecasts overall, by series and by step, from one pass over the targets."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from crosscast.arrays import Floats, Ints, by_length
from crosscast.dataset import Dataset
from crosscast.errors import JobError
from crosscast.metrics.metric import Metric, Scored
from crosscast.split import Fold

_SERIES, _STEP, _TARGET = range(3)


class Targets:
    """The values to be scored from some origins, fixed before any model is consulted."""

    def __init__(self, data: Dataset, fold: Fold, origins: Ints, horizon: int) -> None:
        self.origins = origins
        self.actual = data.values[data.ahead(origins, horizon)]
        self.series, self.firsts, owners = np.unique(
            data.series_of(origins), return_index=True, return_inverse=True
        )
        self.counts = self.totals(~np.isnan(self.actual))
        start, season = fold.train_start[self.series], data.grid.season
        naive_error, deviation = np.full((2, len(self.series), len(data.targets)), np.nan)
        for alike, rows in by_length(
            start, np.minimum(origins[self.firsts] + 1, fold.test_start[self.series])
        ):
            before, lag = data.values[rows], season if rows.shape[1] > season else 1
            naive_error[alike] = _mean(np.abs(before[:, lag:] - before[:, :-lag]), (1,))
        for alike, rows in by_length(start, fold.validation_start[self.series]):
            mean = _mean(training := data.values[rows], (1,))
            spread = np.sqrt(_mean((training - mean[:, None]) ** 2, (1,)))
            deviation[alike] = spread * (spread > 1e-12 * np.abs(mean))  # or rounding alone made it
        self.naive_error, self.deviation = naive_error[owners, None], deviation[owners, None]

    def totals(self, values: np.ndarray) -> Floats:
        """[series, horizon, targets] Sums over each series' origins."""
        return np.add.reduceat(values, self.firsts, dtype=np.float64)

    def scored(self, forecast: Floats, levels: tuple[float, ...]) -> Scored:
        """`forecast` is [origins, horizon, targets, outputs]: one output, or one for each level."""
        point = forecast[..., levels.index(0.5) if levels else 0]
        return Scored(self.actual, point, forecast, levels, self.naive_error, self.deviation)

    def score(
        self, forecast: Floats, levels: tuple[float, ...], metrics: Mapping[str, Metric]
    ) -> "dict[str, Score]":
        scored, scores = self.scored(forecast, levels), {}
        for name, metric in metrics.items():
            try:
                counts, *sums = map(self.totals, metric.tally(scored))
            except Exception as error:  # a plugin's
                raise JobError(f'the metric "{name}" failed: {error!r}') from error
            scores[name] = Score(metric, sums, counts)
        return scores


@dataclass(frozen=True, eq=False)
class Score:
    metric: Metric
    sums: list[Floats]
    counts: Floats

    @property
    def overall(self) -> float:
        return float(self._over(_SERIES, _STEP, _TARGET))

    @property
    def by_series(self) -> Floats:
        """[series, targets]"""
        return self._over(_STEP)

    @property
    def by_step(self) -> Floats:
        return self._over(_SERIES, _TARGET)

    @property
    def without_each_series(self) -> Floats:
        """[series] The overall score of all the others."""
        if self.metric.per_series:
            known = np.isfinite(values := self.by_series)
            parts = [known.sum(axis=1), np.where(known, values, 0).sum(axis=1)]
        else:
            parts = [each.sum(axis=(_STEP, _TARGET)) for each in (self.counts, *self.sums)]
        counts, *sums = (each.sum() - each for each in parts)
        with np.errstate(divide="ignore", invalid="ignore"):
            means = [each / counts for each in sums]
            return means[0] if self.metric.per_series else self.metric.finish(*means)

    def _over(self, *axes: int) -> Floats:
        pooled = tuple(axis for axis in axes if axis == _STEP or not self.metric.per_series)
        with np.errstate(divide="ignore", invalid="ignore"):
            counts = self.counts.sum(pooled, keepdims=True)
            values = self.metric.finish(*(each.sum(pooled, keepdims=True) / counts for each in self.sums))
        return _mean(values, axes)


def _mean(values: Floats, axes: tuple[int, ...]) -> Floats:
    """The mean of the finite values; NaN, and no warning, where there is none."""
    finite = np.isfinite(values)
    with np.errstate(invalid="ignore"):
        return np.where(finite, values, 0).sum(axes) / finite.sum(axes)
