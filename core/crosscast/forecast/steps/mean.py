"""From a median, or a mean of logarithms, to a mean in original units."""

from dataclasses import replace

import numpy as np

from crosscast.arrays import Floats, sum_by_series
from crosscast.bundle import Bundle
from crosscast.dataset.stack import HistoryStack
from crosscast.forecast.forecast import Forecast
from crosscast.forecast.postprocess import Postprocessor, ValidationSet
from crosscast.forecast.selection import fair_weights
from crosscast.forecast.steps.calibrate import typical_change

CHANGE_SHARE = 0.25
"""The correction also grows with the series' changes, since no factor could raise a median of 0."""
PRIOR_ROWS = 8
"""With this many rows, a series' own correction and the typical one have an equal say."""


class MeanCorrection(Postprocessor):
    """Turns the forecast into a mean, by the factor that makes each series' earlier forecasts add up."""

    in_sample_only = True

    @classmethod
    def fit(cls, validation: ValidationSet) -> Bundle | None:
        forecast = validation.in_sample
        if forecast is None or forecast.statistic == "mean":
            return None
        targets = validation.targets(forecast)
        errors = targets.actual() - forecast.point
        known = ~np.isnan(errors)
        size = _size(forecast, validation.from_history(forecast.origins, typical_change)) * known
        errors = np.where(size > 0, errors, 0)
        missed, total, rows = (sum_by_series(each, targets.owners) for each in (errors, size, known))
        # All are now [series, horizon, targets]. Overlapping windows hold the same rows.
        rows = np.minimum(
            rows.sum(axis=1), (validation.fold.test_start - validation.fold.train_start)[targets.series, None]
        )
        own = missed.sum(axis=1) / np.where(total.any(axis=1), total.sum(axis=1), np.inf)
        weights = np.column_stack([fair_weights(each) for each in np.abs(own).T])
        typical = (own * weights).sum(axis=0) / weights.sum(axis=0)
        factors = (rows * own + PRIOR_ROWS * typical) / (rows + PRIOR_ROWS)
        names = (validation.data.raw.series[each] for each in targets.series)
        facts = {"factors": dict(zip(names, factors.tolist(), strict=True)), "typical": typical.tolist()}
        return Bundle(facts)

    def apply(self, forecast: Forecast, history: HistoryStack) -> Forecast:
        factors = history.by_series(self.state.facts["factors"], self.state.facts["typical"])
        mean = forecast.point + factors * _size(forecast, typical_change(history))
        return replace(forecast, point=mean, statistic="mean")


def _size(forecast: Forecast, change: Floats) -> Floats:
    return np.abs(forecast.point) + CHANGE_SHARE * change
