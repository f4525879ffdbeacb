"""Conformal quantiles: each level is shifted until it would have held on the validation rows.

`Calibration.spread` and `swings` are also traced into exported graphs, so they change no array in place.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from crosscast.arrays import Floats, Ints, fill_forward
from crosscast.dataset import Dataset, TimeGrid

FEWEST_ERRORS = 100
RECENT_STEPS = 28


@dataclass(frozen=True, eq=False)
class Calibration:
    """Errors are in units of each series' recent swings, so that series of any size can be pooled."""

    levels: tuple[float, ...]
    shifts: Floats
    """[horizon, targets, levels]"""

    @classmethod
    def fit(cls, data: Dataset, origins: Ints, forecast: Floats, levels: tuple[float, ...]) -> "Calibration":
        horizon, targets = forecast.shape[1:3]
        actual = data.values[data.ahead(origins, horizon)]
        errors = (actual[..., None] - forecast) / _swings_at(data, origins)
        shifts = np.zeros((horizon, targets, len(levels)))
        # With few origins, neighbouring steps are pooled.
        width = min(horizon, -(-FEWEST_ERRORS // len(origins)))
        for step, target in np.ndindex(horizon, targets):
            first = min(max(step - width // 2, 0), horizon - width)
            pooled = errors[:, first : first + width, target].reshape(-1, forecast.shape[3])
            pooled = pooled[np.isfinite(pooled).all(axis=1)]
            if len(pooled):  # Weibull's (n + 1) positions are conformal prediction's finite-sample correction
                found = np.quantile(pooled, levels, axis=0, method="weibull")
                shifts[step, target] = found.diagonal() if forecast.shape[3] > 1 else found[:, 0]
        shifts[..., levels.index(0.5)] = 0  # asking for intervals must not move the forecast itself
        return cls(levels, shifts)

    def apply(self, data: Dataset, origins: Ints, forecast: Floats) -> Floats:
        return self.spread(forecast, _swings_at(data, origins))

    def spread(self, forecast: Floats, unit: Floats) -> Floats:
        """Quantiles that never cross. `unit` is the swings, as [origins, 1, targets, 1]."""
        steps = np.arange(forecast.shape[1])
        fitted = np.minimum(steps, len(self.shifts) - 1)
        # Past the calibrated horizon, intervals widen as a random walk's do.
        quantiles = forecast + self.shifts[fitted] * np.sqrt((steps + 1) / (fitted + 1))[:, None, None] * unit
        middle = self.levels.index(0.5)
        lower = np.minimum.accumulate(quantiles[..., middle::-1], axis=3)
        upper = np.maximum.accumulate(quantiles[..., middle:], axis=3)
        return np.concatenate([lower[..., :0:-1], upper], axis=3)


def swings(
    values: Floats, filled: Floats, origins: Ints, grid: TimeGrid, at: Callable[[Any, Ints], Floats]
) -> Floats:
    """The mean absolute change up to each origin, mostly over the recent steps.

    `values` is [..., rows, targets], `filled` the same with its gaps filled forward, and `at` picks rows.
    """
    previous = np.concatenate([filled[..., :1, :] * np.nan, filled], axis=-2)[..., :-1, :]
    changes = np.abs(values - previous)
    totals, counts = np.cumsum(np.nan_to_num(changes), axis=-2), np.cumsum(~np.isnan(changes), axis=-2)
    earlier = np.maximum(origins - max(RECENT_STEPS, grid.season), 0)
    total, count = at(totals, origins), at(counts, origins)
    lately = (total - at(totals, earlier)) / np.maximum(count - at(counts, earlier), 1)
    mean = 0.8 * lately + 0.2 * total / np.maximum(count, 1)
    # A series that has not moved yet still deserves an interval.
    return np.where(mean > 0, mean, 0.1 * np.abs(np.nan_to_num(at(filled, origins))) + 1e-9)


def _pick(series: Ints, values: Floats, rows: Ints) -> Floats:
    return values[series, rows]


def _swings_at(data: Dataset, origins: Ints) -> Floats:
    """[origins, 1, targets, 1]"""
    result = np.empty((len(origins), len(data.targets)))
    for chosen, values, owners, local in data.stacked_histories(origins):
        result[chosen] = swings(values, fill_forward(values), local, data.grid, partial(_pick, owners))
    return result[:, None, :, None]
