"""Conformal quantiles: each level is shifted until it would have held on the validation rows."""

from dataclasses import dataclass

import numpy as np

from crosscast.arrays import Floats, Ints, fill_forward
from crosscast.dataset import Dataset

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
        errors = (actual[..., None] - _every_level(forecast, levels)) / _swings(data, origins)
        shifts = np.zeros((horizon, targets, len(levels)))
        # With few origins, neighbouring steps are pooled.
        width = min(horizon, -(-FEWEST_ERRORS // len(origins)))
        for step, target in np.ndindex(horizon, targets):
            first = min(max(step - width // 2, 0), horizon - width)
            pooled = errors[:, first : first + width, target].reshape(-1, len(levels))
            pooled = pooled[np.isfinite(pooled).all(axis=1)]
            if len(pooled):  # Weibull's (n + 1) positions are conformal prediction's finite-sample correction
                shifts[step, target] = np.quantile(pooled, levels, axis=0, method="weibull").diagonal()
        shifts[..., levels.index(0.5)] = 0  # asking for intervals must not move the forecast itself
        return cls(levels, shifts)

    def apply(self, data: Dataset, origins: Ints, forecast: Floats) -> Floats:
        steps = np.arange(forecast.shape[1])
        fitted = np.minimum(steps, len(self.shifts) - 1)
        # Past the calibrated horizon, intervals widen as a random walk's do.
        shifts = self.shifts[fitted] * np.sqrt((steps + 1) / (fitted + 1))[:, None, None]
        quantiles = _every_level(forecast, self.levels) + shifts * _swings(data, origins)
        middle = self.levels.index(0.5)
        quantiles[..., middle:] = np.maximum.accumulate(quantiles[..., middle:], axis=-1)
        quantiles[..., middle::-1] = np.minimum.accumulate(quantiles[..., middle::-1], axis=-1)
        return quantiles


def _every_level(forecast: Floats, levels: tuple[float, ...]) -> Floats:
    return np.broadcast_to(forecast, (*forecast.shape[:3], len(levels)))


def _swings(data: Dataset, origins: Ints) -> Floats:
    """[origins, 1, targets, 1] The mean absolute change up to each origin, mostly over the recent steps."""
    result = np.empty((len(origins), len(data.targets)))
    recent = max(RECENT_STEPS, (*data.grid.seasons, 1)[0])
    for chosen, values, local in data.histories(origins):
        filled = fill_forward(values)
        changes = np.abs(values - np.vstack([np.full_like(values[:1], np.nan), filled[:-1]]))
        totals, counts = np.nancumsum(changes, axis=0), np.cumsum(~np.isnan(changes), axis=0)
        earlier = np.maximum(local - recent, 0)
        lately = (totals[local] - totals[earlier]) / np.maximum(counts[local] - counts[earlier], 1)
        swings = 0.8 * lately + 0.2 * totals[local] / np.maximum(counts[local], 1)
        # A series that has not moved yet still deserves an interval.
        result[chosen] = np.where(swings > 0, swings, 0.1 * np.abs(np.nan_to_num(filled[local])) + 1e-9)
    return result[:, None, :, None]
