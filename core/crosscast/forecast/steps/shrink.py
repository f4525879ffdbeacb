"""How far to follow a network away from the best baseline, given how clearly it beat that baseline.

A network finds patterns even in a random walk, and early stopping picks the epoch at which they happened to
fit. Under default settings its lead on the validation rows is therefore put to a rough test.
"""

import math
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

# In standard errors: a smaller lead is taken for luck, and one that is larger by 1 for real. The last value
# gets more benefit of the doubt, since for a random walk nothing can beat it.
DOUBTFUL, DOUBTFUL_OVER_NAIVE = 1.0, 2.0
CONVINCING_DEFICIT = 3.0
SHARES = (1.0, 0.75, 0.5)
FEWEST_TIMES = 12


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
        independent = loss.independent_windows(forecast.point)
        last_value = validation.baselines[0]
        naive = _Lead(loss, independent, rivals[last_value].point)
        if best.season == 1 and naive.evidence(rivals[best].point, 1) < DOUBTFUL:
            best = last_value
        lead = _Lead(loss, independent, rivals[best].point)
        weight = naive.weight(forecast.point, DOUBTFUL_OVER_NAIVE)
        if best.season == 1:
            weight = min(weight, lead.weight(forecast.point, DOUBTFUL))
        else:  # repeating a season repeats its noise and misses any trend, so here the baseline must convince
            weight = min(weight, max(1 - lead.deficit(forecast.point) / CONVINCING_DEFICIT, 0))
        if weight < 0.5:
            validation.notes.append(
                f"{validation.label} did not clearly beat {best.label} on the validation rows, "
                "so its forecasts stay at or near that baseline."
            )
        return Bundle({"weight": weight, "baseline": asdict(best)}) if weight < 1 else None

    def apply(self, forecast: Forecast, history: HistoryStack) -> Forecast:
        baseline = Baseline(**self.state.facts["baseline"]).forecast(history, forecast.horizon)
        weight = self.state.facts["weight"]
        # The spread stays, since the baseline is no more certain than the model.
        step = (1 - weight) * (baseline - forecast.point)
        return forecast.map(lambda values: values + step[..., None])

    def describe(self) -> str:
        weight, label = self.state.facts["weight"], self.state.facts["baseline"]["label"]
        return f"Takes {weight:.0%} of the model's forecast and {1 - weight:.0%} of {label}."


class _Lead:
    """Measures a forecast's lead over one baseline, in standard errors."""

    def __init__(self, loss: ValidationLoss, independent: float, baseline: Floats) -> None:
        self.loss, self.baseline, self.actual = loss, baseline, loss.scored.actual
        self.independent, self.times = independent, loss.times

    def weight(self, model: Floats, doubtful: float) -> float:
        """A model that is only as good as the baseline can still improve it, if their errors differ."""
        return max(share * min(max(self.evidence(model, share) - doubtful, 0), 1) for share in SHARES)

    def deficit(self, model: Floats) -> float:
        """How far the model is behind; 0 if it is not."""
        ratio = self._error_ratio(model)
        return math.sqrt(self.independent * max(1 / ratio**2 - 1, 0)) if ratio else math.inf

    def evidence(self, model: Floats, share: float) -> float:
        """Of the mean that gives the model this share. It is 0 unless that leads by the run's metric."""
        forecast = self.baseline + share * (model - self.baseline)
        if (ratio := self._error_ratio(forecast)) <= 1:
            return 0.0
        # A regression's t statistic, which counts a whole horizon as one target, and so can be too strict.
        return max(math.sqrt(self.independent * (ratio**2 - 1)), self._over_time(forecast))

    def _error_ratio(self, forecast: Floats) -> float:
        """The baseline's error over this one's, in the units of an error also for a metric of its square."""
        candidates = self.baseline, forecast, 2 * forecast - np.nan_to_num(self.actual)
        rival, own, doubled = np.array([self.loss(each) for each in candidates]) - self.loss.perfect
        if not own > 0:
            return np.inf if rival > 0 else 1.0
        return float((max(rival, 0) / own) ** (0.5 if doubled > 3 * own else 1))

    def _over_time(self, forecast: Floats) -> float:
        """A paired t statistic of the errors at each time, allowing for their autocorrelation."""
        power, series = 2 if self.loss.statistic == "mean" else 1, self.loss.series
        rival, own = (np.nansum(np.abs(each - self.actual) ** power, 2) for each in (self.baseline, forecast))
        size = np.bincount(series, (rival + own).sum(axis=1)) / np.bincount(series)
        leads = np.bincount(self.times, ((rival - own) / np.where(size > 0, size, 1)[series, None]).ravel())
        count, spread = len(leads), leads - leads.mean()
        if count < FEWEST_TIMES or not (variance := spread @ spread / count):
            return 0.0
        memory = spread[1:] @ spread[:-1] / count / variance
        memory = np.clip(memory + (1 + 3 * memory) / count + 1 / math.sqrt(count), 0, 1)  # it is biased low
        return float(leads.mean() * math.sqrt(count * (1 - memory) / (1 + memory) / variance))
