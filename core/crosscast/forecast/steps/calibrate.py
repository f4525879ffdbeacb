"""Conformal quantiles: each is shifted until it would have held on the validation rows."""

from dataclasses import replace

import numpy as np

from crosscast.arrays import Floats, Ints, finite_mean
from crosscast.bundle import Bundle
from crosscast.dataset.stack import HistoryStack
from crosscast.features.outliers import CONFIRMING_ROWS
from crosscast.forecast.forecast import Forecast
from crosscast.forecast.postprocess import Postprocessor, ValidationSet
from crosscast.forecast.selection import fair_weights

FEWEST_ERRORS = 100
RECENT_STEPS = 28
LARGEST_SPREAD = 3.0
"""A series whose errors are more than this many times the typical series' is scaled down to that."""


class Calibration(Postprocessor):
    """Shifts each quantile by what would have made it hold on the validation rows.

    Errors are measured in each series' `typical_change`, so that series of any size can be pooled.
    """

    @classmethod
    def fit(cls, validation: ValidationSet) -> Bundle | None:
        forecast, levels = validation.forecast, validation.levels
        assert forecast is not None
        forecast = forecast.take(_settled(validation, forecast))
        targets = validation.targets(forecast)
        unit = validation.from_history(forecast.origins, typical_change)[..., None]
        # A series that has only ever been 0 has no unit, and its errors say nothing about the others.
        errors = (targets.actual()[..., None] - _starting_quantiles(forecast)) / np.where(
            unit > 0, unit, np.nan
        )
        errors *= _weights(errors, targets.owners)[:, None, :, None]
        horizon, count = errors.shape[1:3]
        shifts = np.zeros((horizon, count, len(levels)))
        width = min(horizon, -(-FEWEST_ERRORS // len(errors)))  # with few origins, nearby steps are pooled
        for step, target in np.ndindex(horizon, count):
            first = min(max(step - width // 2, 0), horizon - width)
            pooled = errors[:, first : first + width, target].reshape(-1, errors.shape[3])
            pooled = pooled[np.isfinite(pooled).all(axis=1)]
            if len(pooled):  # Weibull's (n + 1) positions are conformal prediction's finite-sample correction
                found = np.quantile(pooled, levels, axis=0, method="weibull")
                shifts[step, target] = found.diagonal() if errors.shape[3] > 1 else found[:, 0]
        if forecast.statistic == "median":  # asking for intervals must not move the forecast itself
            shifts[..., levels.index(0.5)] = 0
        return Bundle({"levels": list(levels)}, {"shifts": shifts})

    def apply(self, forecast: Forecast, history: HistoryStack) -> Forecast:
        levels, shifts = tuple(self.state.facts["levels"]), self.state.arrays["shifts"]
        steps = np.arange(forecast.horizon)
        fitted = np.minimum(steps, len(shifts) - 1)
        # Past the calibrated horizon, intervals widen as a random walk's do.
        shifts = shifts[fitted] * np.sqrt((steps + 1) / (fitted + 1))[:, None, None]
        quantiles = _starting_quantiles(forecast) + shifts * typical_change(history)[..., None]
        middle = levels.index(0.5)
        lower = np.minimum.accumulate(quantiles[..., middle::-1], axis=3)
        upper = np.maximum.accumulate(quantiles[..., middle:], axis=3)
        return replace(forecast, levels=levels, quantiles=np.concatenate([lower[..., :0:-1], upper], axis=3))


def typical_change(history: HistoryStack) -> Floats:
    """[origins, 1, targets] The mean absolute change up to each origin, mostly over the recent steps."""
    filled = history.fill_forward(history.values)
    changes = np.abs(history.values - history.earlier(filled, 1))
    lately, ever = (
        np.nan_to_num(history.recent_mean(changes, steps))
        for steps in (max(RECENT_STEPS, history.grid.season), 2**40)
    )
    mean = 0.8 * lately + 0.2 * ever
    # A series that has not moved yet still deserves an interval.
    return np.where(mean > 0, mean, 0.1 * np.abs(np.nan_to_num(history.at(filled))))


def _settled(validation: ValidationSet, forecast: Forecast) -> Ints | slice:
    """The places of the windows that meet no change of level. All of them, if such changes are the rule."""
    origins, changing = forecast.origins, validation.data.level_change
    last = validation.fold.test_start[validation.data.raw.series_of(origins)] - 1
    later = np.minimum(origins + max(forecast.horizon, CONFIRMING_ROWS), last)
    calm = ~(changing[origins].any(axis=1) | changing[later].any(axis=1))
    return np.flatnonzero(calm) if calm.mean() >= 0.5 else slice(None)


def _starting_quantiles(forecast: Forecast) -> Floats:
    return forecast.point[..., None] if forecast.quantiles is None else forecast.quantiles


def _weights(errors: Floats, series: Ints) -> Floats:
    """[origins, targets]"""
    sizes = finite_mean(np.abs(errors), (1, 3))
    firsts = np.flatnonzero(np.diff(series, prepend=-1))
    totals, counts = (
        np.add.reduceat(each, firsts) for each in (np.nan_to_num(sizes), 1.0 * ~np.isnan(sizes))
    )
    by_series = totals / np.maximum(counts, 1)
    return np.column_stack([fair_weights(each, LARGEST_SPREAD) for each in by_series.T])[series]
