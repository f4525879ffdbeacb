"""The one place where forecasts are scored: overall, by series, and by step or any other grouping."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from crosscast.arrays import Flags, Floats, Ints, by_length, finite_mean, sum_by_series
from crosscast.dataset import Dataset
from crosscast.errors import JobError
from crosscast.forecast.forecast import Forecast
from crosscast.metrics.metric import Metric, Scored
from crosscast.split import Fold

VALUES_AT_ONCE = 2**18
_SERIES, _GROUP, _TARGET = range(3)


class Grouping(NamedTuple):
    groups: int
    of: Callable[[Ints], Ints]
    """From origins to the group of each [origins, 1], or of each step ahead [origins, horizon]."""


class Targets:
    """The values to be scored from some origins. They are read in batches, and never held all at once."""

    def __init__(self, data: Dataset, fold: Fold, origins: Ints, horizon: int) -> None:
        self.data, self.origins, self.horizon = data, origins, horizon
        self.series, firsts, self.owners = np.unique(
            data.series_of(origins), return_index=True, return_inverse=True
        )
        start, season = fold.train_start[self.series], data.grid.season
        self._scales = np.full((3, len(self.series), len(data.targets)), np.nan)
        naive_error, deviation, naive_squared_error = self._scales
        for alike, rows in by_length(start, np.minimum(origins[firsts] + 1, fold.test_start[self.series])):
            before, lag = data.values[rows], season if rows.shape[1] > season else 1
            errors = np.abs(before[:, lag:] - before[:, :-lag])
            naive_error[alike], naive_squared_error[alike] = finite_mean(errors, 1), finite_mean(errors**2, 1)
        for alike, rows in by_length(start, fold.validation_start[self.series]):
            mean = finite_mean(training := data.values[rows], 1)
            spread = np.sqrt(finite_mean((training - mean[:, None]) ** 2, 1))
            deviation[alike] = spread * (spread > 1e-12 * np.abs(mean))  # or rounding alone made it

    def batches(self) -> Iterator[slice]:
        size = max(VALUES_AT_ONCE // (self.horizon * len(self.data.targets)), 1)
        return (slice(start, start + size) for start in range(0, max(len(self.origins), 1), size))

    def actual(self, batch: slice = slice(None)) -> Floats:
        """[origins, horizon, targets]"""
        return self.data.actual[self.data.ahead(self.origins[batch], self.horizon)]

    def scored(self, forecast: Forecast, batch: slice = slice(None)) -> Scored:
        point = forecast.point[batch]
        quantiles = point[..., None] if forecast.quantiles is None else forecast.quantiles[batch]
        naive_error, deviation, naive_squared_error = self._scales[:, self.owners[batch], None]
        scales = naive_error, deviation, naive_squared_error, self._summary[1]
        place = {"data": self.data, "origins": self.origins[batch]}
        return Scored(self.actual(batch), point, quantiles, forecast.levels, *scales, **place)  # type: ignore[arg-type]

    @property
    def counts(self) -> Ints:
        """[series, horizon, targets] The values that are not missing."""
        return self._summary[0]

    def add(self, totals: list[Floats], terms: list[Floats], batch: slice, by: Grouping | None) -> None:
        """Adds each term [origins, horizon, targets] of a batch to its totals [series, groups, targets]."""
        if not len(owners := self.owners[batch]):
            return
        series = slice(owners[0], owners[-1] + 1)
        if by is None:
            for total, term in zip(totals, terms, strict=True):
                total[series] += sum_by_series(term, owners)
            return
        groups, width = by.of(self.origins[batch]), len(self.data.targets)
        cells = (
            (((owners - owners[0])[:, None] * by.groups + groups) * width)[..., None] + np.arange(width)
        ).ravel()
        for total, term in zip(totals, terms, strict=True):
            weights = term.sum(axis=1) if groups.shape[1] == 1 else term
            total[series] += np.bincount(cells, weights.ravel(), total[series].size).reshape(
                -1, by.groups, width
            )

    @cached_property
    def _summary(self) -> tuple[Ints, float]:
        counts, total = np.zeros((len(self.series), self.horizon, len(self.data.targets))), 0.0
        for batch in self.batches():
            self.add([counts], [~np.isnan(actual := self.actual(batch))], batch, None)
            total += float(np.nansum(actual))
        return counts.astype(int), total / max(counts.sum(), 1)


@dataclass(frozen=True, eq=False)
class Score:
    """A metric's totals as [series, groups, targets]. By default the groups are the steps ahead."""

    metric: Metric
    counts: Floats
    sums: list[Floats]

    @property
    def overall(self) -> float:
        return float(self._over(_SERIES, _GROUP, _TARGET))

    @property
    def by_series(self) -> Floats:
        """[series, targets]"""
        return self._over(_GROUP)

    @property
    def by_group(self) -> Floats:
        return self._over(_SERIES, _TARGET)

    @property
    def without_each_series(self) -> Floats:
        """[series] The overall score of all the others."""
        return self._of_series(lambda each: each.sum() - each)

    def by_series_group(self, codes: Ints, count: int) -> Floats:
        """[count] `codes` has the group of each series, or -1 for none."""
        return self._of_series(lambda each: np.bincount(codes + 1, each, count + 1)[1:])

    def select(self, series: Flags) -> Score:
        return Score(self.metric, self.counts[series], [each[series] for each in self.sums])

    def _of_series(self, total: Callable[[Floats], Floats]) -> Floats:
        """The scores of sets of series, given how to total a value of each series over each set."""
        if self.metric.per_series:
            known = np.isfinite(values := self.by_series)
            parts = [known.sum(axis=1), np.where(known, values, 0).sum(axis=1)]
        else:
            parts = [each.sum(axis=(_GROUP, _TARGET)) for each in (self.counts, *self.sums)]
        counts, *sums = map(total, parts)
        with np.errstate(divide="ignore", invalid="ignore"):
            means = [each / counts for each in sums]
            return means[0] if self.metric.per_series else self.metric.finish(*means)

    def _over(self, *axes: int) -> Floats:
        pooled = tuple(axis for axis in axes if axis == _GROUP or not self.metric.per_series)
        with np.errstate(divide="ignore", invalid="ignore"):
            counts = self.counts.sum(pooled, keepdims=True)
            values = self.metric.finish(*(each.sum(pooled, keepdims=True) / counts for each in self.sums))
        return finite_mean(values, axes)


def score(
    forecast: Forecast, targets: Targets, metrics: Mapping[str, Metric], by: Grouping | None = None
) -> dict[str, Score]:
    """The forecast must be from the targets' origins."""
    shape = (len(targets.series), by.groups if by else targets.horizon, len(targets.data.targets))
    totals: dict[str, list[Floats]] = {}
    for batch in targets.batches():
        scored = targets.scored(forecast, batch)
        for name, metric in metrics.items():
            try:
                terms = metric.tally(scored)
            except Exception as error:  # a plugin's
                raise JobError(f'the metric "{name}" failed: {error!r}') from error
            if name not in totals:
                totals[name] = [np.zeros(shape) for _ in terms]
            targets.add(totals[name], terms, batch, by)
    return {name: Score(metrics[name], counts, sums) for name, (counts, *sums) in totals.items()}
