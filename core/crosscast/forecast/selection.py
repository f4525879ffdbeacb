"""Compares many candidate forecasts of the same validation targets, so that no one series decides."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from crosscast.abilities import Statistic
from crosscast.arrays import Flags, Floats, Ints, finite_mean
from crosscast.dataset.grid import occurring
from crosscast.forecast.forecast import Forecast
from crosscast.forecast.scoring import Targets
from crosscast.metrics.builtin import mae, rmse
from crosscast.metrics.metric import Metric, Scored, as_loss

LARGEST_SHARE = 4.0
"""No series' errors count for more than this many times those of the typical series."""


def fair_weights(sizes: Floats, largest: float = LARGEST_SHARE) -> Floats:
    """A weight up to 1 for each series, given the size of its errors."""
    known = sizes[sizes > 0]
    limit = largest * np.quantile(known, 0.5, method="lower") if len(known) else np.inf
    return np.where(sizes > limit, limit / np.where(sizes > 0, sizes, 1), 1.0)


@dataclass(frozen=True, eq=False)
class ValidationLoss:
    """Call it with point forecasts [origins, horizon, targets], or what `judged` gives. Lower is better."""

    scored: Scored
    metric: Metric
    series: Ints
    """[origins] In order."""
    steps: Ints
    """[origins, horizon] The time of each target."""
    weights: Floats
    """[origins] Below 1 in a series whose errors would drown out the others'."""
    statistic: Statistic

    @classmethod
    def of(cls, targets: Targets, metric: Metric, candidates: list[Forecast]) -> ValidationLoss:
        """Uses a plain error instead of a metric that is undefined here, or that errors can cancel in."""
        scored, ones = targets.scored(candidates[0]), np.ones(len(targets.origins))
        steps = targets.data.steps[targets.data.ahead(targets.origins, targets.horizon)]
        loss = cls(scored, metric, targets.owners, steps, ones, candidates[0].statistic)
        if metric.better == "zero" or loss(candidates[0].point) == np.inf:
            loss = loss.plain()
        sizes = []
        for each in candidates:
            counts, errors, *_ = (
                np.bincount(loss.series, np.abs(term * 1.0).sum(axis=(1, 2)))
                for term in loss._tally(each.point)
            )
            sizes.append(errors / np.maximum(counts, 1))
        return replace(loss, weights=fair_weights(np.mean(sizes, axis=0))[loss.series])

    def __call__(self, point: Floats) -> float:
        """Infinite where the metric is undefined."""
        metric, firsts = self.metric, np.flatnonzero(np.diff(self.series, prepend=-1))
        terms = [each.sum(axis=1) for each in self._tally(point)]
        with np.errstate(all="ignore"):
            if metric.per_series:
                counts, *sums = (np.add.reduceat(each, firsts) for each in terms)
                values = metric.finish(*(each / counts for each in sums))
                value = finite_mean(values * self.weights[firsts, None])
            else:
                counts, *sums = (self.weights @ each.sum(axis=1) for each in terms)
                value = metric.finish(*(each / counts for each in sums))
        return float(as_loss(value, metric.better)) if np.isfinite(value) else np.inf

    def judged(self, forecast: Forecast) -> Floats:
        """Its quantiles if the metric scores them, and else its point forecasts."""
        quantiles = forecast.quantiles if self.metric.needs_quantiles else None
        return forecast.point if quantiles is None else quantiles

    @property
    def perfect(self) -> float:
        """The loss of a forecast with no error."""
        return self(np.nan_to_num(self.scored.actual))

    def above_perfect(self, losses: Floats) -> Floats:
        """These losses as errors that start from 0, so that their ratios mean something."""
        perfect = self.perfect
        return losses - (perfect if perfect <= losses.min() else 0)

    def errors(self, forecasts: list[Forecast]) -> Floats:
        """Of their point forecasts, from 0 for a perfect one."""
        return self.above_perfect(np.array([self(each.point) for each in forecasts]))

    @cached_property
    def times(self) -> Ints:
        """[origins × horizon] The place of each target's time among the distinct ones."""
        return occurring(self.steps.ravel())[1]

    def independent_windows(self, forecast: Floats) -> float:
        """How many unrelated windows would say as much about this forecast as these do.

        Windows that overlap repeat one another, and so do series whose errors move together.
        """
        errors = self._point(forecast) - self.scored.actual
        horizon, width = errors.shape[1:]
        columns = (self.series * width)[:, None, None] + np.arange(width)
        known, times = ~np.isnan(errors), self.times.reshape(-1, horizon, 1)
        count = times.max() + 1
        cells, places = np.unique((columns * count + times)[known], return_inverse=True)
        if not len(cells):
            return 0.0
        means = np.bincount(places, errors[known]) / np.bincount(places)
        return len(cells) / horizon / _design_effect(means, *np.divmod(cells, count))

    def plain(self) -> ValidationLoss:
        """By the simplest error that suits the point forecast."""
        return replace(self, metric=rmse if self.statistic == "mean" else mae)

    def part(self, origins: Flags) -> ValidationLoss:
        names = ("actual", "naive_error", "deviation", "naive_squared_error", "origins")
        scored = replace(self.scored, **{name: getattr(self.scored, name)[origins] for name in names})
        own = {name: getattr(self, name)[origins] for name in ("series", "steps", "weights")}
        return replace(self, scored=scored, **own)

    def _point(self, judged: Floats) -> Floats:
        return judged[..., self.scored.levels.index(0.5)] if judged.ndim == 4 else judged

    def _tally(self, judged: Floats) -> list[Floats]:
        shape = (*judged.shape[:3], max(len(self.scored.levels), 1))
        quantiles = judged if judged.ndim == 4 else np.broadcast_to(judged[..., None], shape)
        return self.metric.tally(replace(self.scored, forecast=self._point(judged), quantiles=quantiles))


def _design_effect(errors: Floats, series: Ints, times: Ints) -> float:
    """The variance of the errors' sum at one time, over that for unrelated series (Kish, 1965)."""
    sizes = np.sqrt(np.bincount(series, errors**2)[series] / np.bincount(series)[series])
    scaled = errors / np.where(sizes > 0, sizes, 1)
    scaled -= scaled.mean()  # a bias that every time shares is no coincidence
    return max(float(np.sum(np.bincount(times, scaled) ** 2) / (scaled @ scaled or 1)), 1)
