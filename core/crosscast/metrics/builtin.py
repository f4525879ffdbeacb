"""The metrics that ship with Crosscast."""

import numpy as np

from crosscast.arrays import Floats
from crosscast.metrics.metric import Metric, Scored


def _symmetric_percentage(scored: Scored) -> Floats:
    size = np.abs(scored.actual) + np.abs(scored.forecast)
    return np.where(size == 0, 0.0, 200 * np.abs(scored.error) / size)


def _r2_terms(scored: Scored) -> tuple[Floats, ...]:
    centered = scored.actual - np.nanmean(scored.actual)  # keeps the variance exact for large values
    return scored.error**2, centered, centered**2


def _pinball(scored: Scored) -> Floats:
    excess, levels = scored.actual[..., None] - scored.quantiles, np.array(scored.levels)
    return np.maximum(levels * excess, (levels - 1) * excess).mean(axis=-1)


def _covered(scored: Scored) -> Floats:
    inside = (scored.quantiles[..., 0] <= scored.actual) & (scored.actual <= scored.quantiles[..., -1])
    return 100.0 * inside


_CONSTANT = "their series is constant or too short before the test"

mae = Metric(lambda scored: np.abs(scored.error))
mse = Metric(lambda scored: scored.error**2)
rmse = Metric(mse.terms, np.sqrt)
mape = Metric(lambda scored: 100 * np.abs(scored.error / scored.actual), undefined="the actual value is 0")
smape = Metric(_symmetric_percentage, per_series=True)
wape = Metric(
    lambda scored: (np.abs(scored.error), np.abs(scored.actual)), lambda error, size: 100 * error / size
)
mase = Metric(lambda scored: np.abs(scored.error) / scored.naive_error, per_series=True, undefined=_CONSTANT)
r2 = Metric(_r2_terms, lambda error, mean, square: 1 - error / (square - mean**2), better="higher")
mae_z = Metric(lambda scored: np.abs(scored.error) / scored.deviation, undefined=_CONSTANT)
mse_z = Metric(lambda scored: (scored.error / scored.deviation) ** 2, undefined=_CONSTANT)
pinball = Metric(_pinball, needs_quantiles=True)
coverage = Metric(_covered, better="neither", needs_quantiles=True)
