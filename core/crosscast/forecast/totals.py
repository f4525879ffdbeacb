"""The sum over the next few steps, with quantiles of its own.

Errors partly cancel in a sum, so the steps' quantiles do not add up to those of their total.
"""

from dataclasses import replace

import numpy as np

from crosscast.arrays import Floats, Ints
from crosscast.dataset import Dataset
from crosscast.features.screening import ScreenedData
from crosscast.forecast.forecast import Forecast
from crosscast.forecast.postprocess import Steps, ValidationSet, apply_steps
from crosscast.forecast.scoring import Targets
from crosscast.forecast.steps.calibrate import Calibration, settled
from crosscast.forecast.steps.limits import Bounds, Floor
from crosscast.metrics.metric import Scored
from crosscast.split import Fold

MOST_BIAS = 0.5


class TotalTargets(Targets):
    """The actual sums over `steps`, as a horizon of one. A sum with a missing value is missing."""

    def __init__(self, data: Dataset, fold: Fold, origins: Ints, steps: int) -> None:
        super().__init__(data, fold, origins, 1)
        self.steps = steps

    def actual(self, batch: slice = slice(None)) -> Floats:
        rows = self.data.ahead(self.origins[batch], self.steps)
        return _sum(self.data, rows, self.data.actual[rows])

    def scored(self, forecast: Forecast, batch: slice = slice(None)) -> Scored:
        one, steps = super().scored(forecast, batch), self.steps
        return replace(
            one,
            naive_error=one.naive_error * steps,
            deviation=one.deviation * steps,
            naive_squared_error=one.naive_squared_error * steps**2,
            span=steps,
        )


def fit_total(validation: ValidationSet, steps: int) -> Steps:
    """The post-processing of the total over that many steps."""
    forecast = validation.forecast
    if not (forecast and forecast.levels):
        return {}
    forecast = forecast.take(settled(validation, forecast))
    seen, total = validation.targets(forecast).data, _summed(forecast, validation.data.raw, steps)
    actual = TotalTargets(seen, validation.fold, forecast.origins, steps).actual()
    if forecast.statistic == "mean":
        total, actual = _with_and_without_bias(total, actual)
    # The median of a sum is not the sum of the medians, so it too must be free to move.
    total = replace(total, statistic="mean")
    bounds = tuple((low and low * steps, high and high * steps) for low, high in validation.bounds)
    fitted = {"calibrate": Calibration(Calibration.fit_to(validation, total, actual))}
    limits = Bounds.fit(replace(validation, bounds=bounds))
    return fitted | {"floor": Floor(Floor.fit(validation))} | ({"bounds": Bounds(limits)} if limits else {})


def total_of(forecast: Forecast, data: ScreenedData, steps: int, fitted: Steps) -> Forecast:
    """With a horizon of one. Its point forecast is the sum of the steps'."""
    total = _summed(forecast, data.raw, steps)
    if not (fitted and len(total.origins)):
        return total
    return replace(apply_steps(fitted, total, data), point=total.point)


def _with_and_without_bias(total: Forecast, actual: Floats) -> tuple[Forecast, Floats]:
    """Each window twice: as it was, and as if the means had added up.

    A bias is most of a total's error, and that of a few validation weeks may or may not last.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        share = np.nansum(total.point - actual, axis=0) / np.nansum(np.abs(actual), axis=0)
    level = actual + np.nan_to_num(share).clip(-MOST_BIAS, MOST_BIAS) * np.abs(actual)
    twice = np.repeat(np.arange(len(actual)), 2)
    return total.take(twice), np.stack([actual, level], axis=1).reshape(-1, *actual.shape[1:])


def _summed(forecast: Forecast, data: Dataset, steps: int) -> Forecast:
    rows = data.ahead(forecast.origins, steps)
    return forecast.map(lambda values: _sum(data, rows, values[:, :steps]))


def _sum(data: Dataset, rows: Ints, values: Floats) -> Floats:
    """A step at which its series is closed adds nothing."""
    closed = data.is_closed(rows).reshape(*rows.shape, *[1] * (values.ndim - 2))
    return np.where(closed, 0, values).sum(axis=1, keepdims=True)
