"""The metrics that ship with Crosscast."""

from functools import partial

import numpy as np

from crosscast.arrays import Floats
from crosscast.metrics.metric import Metric, Scored


def _symmetric_percentage(scored: Scored) -> Floats:
    size = np.abs(scored.actual) + np.abs(scored.forecast)
    return np.where(size == 0, 0.0, 200 * np.abs(scored.error) / size)


def _r2_terms(scored: Scored) -> tuple[Floats, ...]:
    centered = scored.actual - scored.mean_actual  # keeps the variance exact for large values
    return scored.error**2, centered, centered**2


def _quantile_losses(scored: Scored, levels: Floats) -> Floats:
    excess = scored.actual[..., None] - scored.quantiles
    return np.maximum(levels * excess, (levels - 1) * excess)


def _pinball(scored: Scored) -> Floats:
    return _quantile_losses(scored, np.array(scored.levels)).mean(axis=-1)


def _crps(scored: Scored) -> Floats:
    """Exact for the distribution in which each quantile stands for the levels nearest to its own."""
    levels = np.array(scored.levels)
    edges = np.concatenate([[0], (levels[1:] + levels[:-1]) / 2, [1]])
    return 2 * _quantile_losses(scored, (edges[1:] + edges[:-1]) / 2) @ np.diff(edges)


def _covered(scored: Scored) -> Floats:
    inside = (scored.quantiles[..., 0] <= scored.actual) & (scored.actual <= scored.quantiles[..., -1])
    return 100.0 * inside


def _geh(scored: Scored) -> Floats:
    """Defined for flows in vehicles an hour, so the counts of other periods are converted to that."""
    size = (scored.forecast + scored.actual) * (scored.hours or 1)
    return np.where(scored.error == 0, 0.0, np.sqrt(2 * scored.error**2 / size))


def _geh_below_5(scored: Scored) -> Floats:
    return np.where(np.isfinite(geh := _geh(scored)), 100.0 * (geh < 5), np.nan)


_NEGATIVE = "a flow is negative"
_CONSTANT = "their series is constant or too short before the test"


def hit_rate(level: float) -> Metric:
    """The percentage of actual values at or below this quantile."""

    def hits(scored: Scored) -> Floats:
        return 100.0 * (scored.actual <= scored.quantiles[..., scored.levels.index(level)])

    return Metric(hits, better="neither", needs_quantiles=True)


def _percent_of(part: Floats, whole: Floats) -> Floats:
    return 100 * part / whole


_absolute, _squared = partial(Metric, rewards="median"), partial(Metric, rewards="mean")

mae = _absolute(lambda scored: np.abs(scored.error))
mape = _absolute(lambda scored: 100 * np.abs(scored.error / scored.actual), undefined="the actual value is 0")
smape = _absolute(_symmetric_percentage, per_series=True)
wape = _absolute(lambda scored: (np.abs(scored.error), np.abs(scored.actual)), _percent_of)
mase = _absolute(
    lambda scored: np.abs(scored.error) / scored.naive_error, per_series=True, undefined=_CONSTANT
)
mae_z = _absolute(lambda scored: np.abs(scored.error) / scored.deviation, undefined=_CONSTANT)
geh = _absolute(_geh, undefined=_NEGATIVE)
geh_below_5 = _absolute(_geh_below_5, better="higher", undefined=_NEGATIVE)
pinball = _absolute(_pinball, needs_quantiles=True)
crps = _absolute(_crps, needs_quantiles=True)

mse = _squared(lambda scored: scored.error**2)
rmse = _squared(mse.terms, np.sqrt)
rmsse = _squared(
    lambda scored: scored.error**2 / scored.naive_squared_error, np.sqrt, per_series=True, undefined=_CONSTANT
)
r2 = _squared(_r2_terms, lambda error, mean, square: 1 - error / (square - mean**2), better="higher")
mse_z = _squared(lambda scored: (scored.error / scored.deviation) ** 2, undefined=_CONSTANT)

bias = Metric(
    lambda scored: (scored.error, np.abs(scored.actual)), _percent_of, better="zero", rewards="mean"
)
coverage = Metric(_covered, better="neither", needs_quantiles=True)
