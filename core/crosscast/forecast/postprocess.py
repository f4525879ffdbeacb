"""Named steps from a `Forecast` to a `Forecast`: fitted before the test, saved, and applied in order."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from crosscast.arrays import Floats, Ints
from crosscast.bundle import Bundle
from crosscast.dataset.stack import HistoryStack
from crosscast.features.screening import SPIKES, ScreenedData
from crosscast.forecast.baselines import Baseline
from crosscast.forecast.forecast import Forecast
from crosscast.forecast.scoring import Targets
from crosscast.metrics import Metric
from crosscast.split import Fold

TargetBounds = tuple[tuple[float | None, float | None], ...]
"""For each target, its lowest and highest possible value. None leaves that side open."""


@dataclass(frozen=True, eq=False)
class ValidationSet:
    """What a step is fitted on. Every origin in it, and every target, lies before the test."""

    data: ScreenedData
    fold: Fold
    forecast: Forecast | None
    """Of validation rows, after the earlier steps. None if there are no such rows."""
    in_sample: Forecast | None
    """The model's own forecasts across its training and validation rows, if it gave medians for a mean."""
    metric: Metric
    """The one that ranks the models."""
    levels: tuple[float, ...]
    """The quantiles that the experiment asks for."""
    baselines: tuple[Baseline, ...]
    """The run's, but for seasons that the training rows show to be far worse than the last value."""
    label: str
    """The model's."""
    notes: list[str] = field(default_factory=list)
    bounds: TargetBounds = ()
    """From `data.bounds`; empty if it is not stated."""
    leans: bool = False
    """Whether the model's loss prefers errors on one side, so that its point forecast is no median."""
    row_weights: str | None = None
    """The covariate whose 0 marks a row that the model was told to ignore."""

    def targets(self, forecast: Forecast) -> Targets:
        """What happened after that forecast's origins, without spikes and rows of weight 0."""
        seen = self.data.before(self.fold.test_start, SPIKES)
        if self.row_weights:
            seen = replace(
                seen, values=np.where(seen.by_row(self.row_weights)[:, None] == 0, np.nan, seen.values)
            )
        return Targets(seen, self.fold, forecast.origins, forecast.horizon)

    def from_history(self, origins: Ints, rule: Callable[[HistoryStack], Floats]) -> Floats:
        """What a rule on history gives at each of these origins."""
        pieces = ((at, Forecast(origins[at], rule(each))) for at, each in self.data.histories(origins))
        return Forecast.gathered(origins, pieces).point


class Postprocessor(ABC):
    """A step. The first line of its docstring describes it in the report, unless `describe` is overridden."""

    learns: ClassVar[bool] = True
    """False if its `fit` reads only settings, so that no validation forecast is made for it."""
    in_sample_only: ClassVar[bool] = False
    """True if its `fit` reads no forecast but `in_sample`, which spares the validation forecast too."""

    def __init__(self, state: Bundle) -> None:
        self.state = state
        """What `fit` returned."""

    @classmethod
    def fit(cls, validation: ValidationSet) -> Bundle | None:
        """All that `apply` needs, which is saved with the model. None leaves the step out."""
        return Bundle()

    @abstractmethod
    def apply(self, forecast: Forecast, history: HistoryStack) -> Forecast:
        """Called for a few series at a time. It must read no row of `history` after an origin."""

    def describe(self) -> str:
        return (type(self).__doc__ or "").strip().partition("\n")[0]


Steps = Mapping[str, Postprocessor]


def fit_steps(classes: Mapping[str, type[Postprocessor]], validation: ValidationSet) -> Steps:
    """Each is fitted on the forecasts as the steps before it leave them."""
    steps: dict[str, Postprocessor] = {}
    pending: dict[str, Postprocessor] = {}
    for name, step in classes.items():
        if validation.forecast and pending and needs_validation(step):
            forecast, pending = apply_steps(pending, validation.forecast, validation.data), {}
            validation = replace(validation, forecast=forecast)
        if (state := step.fit(validation)) is not None:
            steps[name] = pending[name] = step(state)
    return steps


def needs_validation(step: type[Postprocessor]) -> bool:
    return learns_from_data(step) and not step.in_sample_only


def learns_from_data(step: type[Postprocessor]) -> bool:
    return step.learns and step.fit.__func__ is not Postprocessor.fit.__func__  # type: ignore[attr-defined]


def apply_steps(steps: Steps, forecast: Forecast, data: ScreenedData) -> Forecast:
    def through_all(part: Forecast, history: HistoryStack) -> Forecast:
        for step in steps.values():
            part = step.apply(part, history)
        return part

    pieces = ((at, through_all(forecast.take(at), each)) for at, each in data.histories(forecast.origins))
    return Forecast.gathered(forecast.origins, pieces)
