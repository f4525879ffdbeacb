"""How far to follow a network away from the best baseline, given how clearly it beat that baseline.

A network finds patterns even in a random walk, and early stopping picks the epoch at which they happened to
fit. Under default settings its lead on the validation rows is therefore put to a rough test.
"""

from dataclasses import asdict, replace
from functools import partial

import numpy as np

from crosscast.arrays import Floats
from crosscast.bundle import Bundle
from crosscast.dataset.stack import HistoryStack
from crosscast.forecast.baselines import Baseline
from crosscast.forecast.forecast import Forecast
from crosscast.forecast.postprocess import Postprocessor, ValidationSet
from crosscast.forecast.selection import ValidationLoss

# In standard errors: below the first the lead is taken for luck, and above the second for real.
DOUBTFUL, CONVINCING = 2.0, 3.0


class Shrinkage(Postprocessor):
    """A weighted mean of the model and the best baseline."""

    @classmethod
    def fit(cls, validation: ValidationSet) -> Bundle | None:
        forecast = validation.forecast
        if forecast is None:
            return None
        origins, horizon, targets = forecast.origins, forecast.horizon, validation.targets(forecast)
        rivals = {
            each: replace(
                forecast, point=validation.from_history(origins, partial(each.forecast, horizon=horizon))
            )
            for each in validation.baselines
        }
        loss = ValidationLoss.of(targets, validation.metric, [forecast, *rivals.values()])
        best = min(rivals, key=lambda each: loss(rivals[each].point))
        rows = np.unique(targets.data.ahead(origins, horizon))
        independent = np.count_nonzero(~np.isnan(targets.data.values[rows])) / horizon
        weight = model_weight(_error_ratio(loss, rivals[best].point, forecast.point), independent)
        if weight < 0.5:
            validation.notes.append(
                f"{validation.label} did not clearly beat {best.label} on the validation rows, "
                "so its forecasts stay at or near that baseline."
            )
        return Bundle({"weight": weight, "baseline": asdict(best)}) if weight < 1 else None

    def apply(self, forecast: Forecast, history: HistoryStack) -> Forecast:
        baseline = Baseline(**self.state.facts["baseline"]).forecast(history, forecast.horizon)
        step = (1 - self.state.facts["weight"]) * (baseline - forecast.point)
        if forecast.statistic == "mean":  # a skewed target's quantiles do not move with its mean
            return replace(forecast, point=forecast.point + step)
        return forecast.map(lambda values: values + step[..., None])

    def describe(self) -> str:
        weight, label = self.state.facts["weight"], self.state.facts["baseline"]["label"]
        return f"Takes {weight:.0%} of the model's forecast and {1 - weight:.0%} of {label}."


def model_weight(ratio: float, independent: float) -> float:
    """From 0 to 1. `ratio` is the baseline's error over the model's, on so many independent targets."""
    evidence = np.sqrt(independent * max(ratio**2 - 1, 0))  # a regression's t statistic
    return float(np.clip((evidence - DOUBTFUL) / (CONVINCING - DOUBTFUL), 0, 1))


def _error_ratio(loss: ValidationLoss, baseline: Floats, model: Floats) -> float:
    """In the units of an error, also for a metric of its square."""
    actual = np.nan_to_num(loss.scored.actual)
    rival, own, doubled = (loss(each) - loss.perfect for each in (baseline, model, 2 * model - actual))
    if not own > 0:
        return np.inf if rival > 0 else 1.0
    return float((max(rival, 0) / own) ** (0.5 if doubled > 3 * own else 1))
