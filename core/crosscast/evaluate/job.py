"""One model on one backend, device, seed and fold, as plain data."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from crosscast.arrays import Ints
from crosscast.dataset import Dataset
from crosscast.dataset.hierarchy import Levels
from crosscast.execute.executor import Call, Send
from crosscast.features.screening import ScreenedData
from crosscast.forecast.forecast import Forecast
from crosscast.forecast.postprocess import Postprocessor, ValidationSet
from crosscast.metrics import Metric
from crosscast.models.recipe import Recipe
from crosscast.split import Fold


def _none() -> Ints:
    return np.zeros(0, int)


@dataclass(frozen=True, eq=False)
class Origins:
    """The origins of one fold. They are fixed before any model exists, and are the same for all."""

    test: Ints = field(default_factory=_none)
    validation: Ints = field(default_factory=_none)
    """For fitting post-processing steps."""
    selection: Ints = field(default_factory=_none)
    """A sample of `validation`, for weighing an ensemble's members."""
    trial: Ints = field(default_factory=_none)
    """A few of `selection`, for weighing a pretrained member."""
    in_sample: Ints = field(default_factory=_none)
    """Spread over the rows before the test, for turning a median into a mean."""
    fitted: Ints = field(default_factory=_none)
    """At the end of the training rows, for the report."""
    importance: Ints = field(default_factory=_none)
    """A sample of `test`, for shuffling covariates."""
    future: Ints = field(default_factory=_none)
    """One for each live series, at or after its last observation."""

    aligned: Ints = field(default_factory=_none)
    """Of `validation`, all series at the same few times, for reconciling a hierarchy."""

    def map(self, change: Callable[[Ints], Ints]) -> Origins:
        return Origins(*map(change, vars(self).values()))


class Request(NamedTuple):
    """A forecast of any length that a task must make."""

    origins: Ints
    horizon: int
    future: bool
    """Whether it is made after the last refit. If not, it is of the test."""


@dataclass(frozen=True, eq=False)
class Job:
    recipe: Recipe
    fold: Fold
    origins: Origins
    metrics: dict[str, Metric]
    """The first ranks the models."""
    postprocessors: dict[str, type[Postprocessor]]
    """The class of each step that its recipe, or a member's, names."""
    learning: Fold
    """The rows that it learns from. It is `fold`, unless one series' test must be kept from another."""
    catch_up: bool = True
    final: bool = True
    """Whether it goes on to forecast the future, and its model is kept."""
    validate: bool = False
    """Whether its validation forecasts are wanted, even if no step needs them."""
    trial: bool = False
    """Whether those of `origins.trial` are wanted, which `validate` includes."""
    fold_number: int = 0
    seed: int = 0
    backend: str | None = None
    backend_class: Any = None
    device: str = "cpu"
    gpus: int = 0
    """How many its tasks are spread over."""
    threads: int = 1
    totals: tuple[int, ...] = ()
    """The numbers of steps whose sum is forecast too."""
    hierarchy: Levels = ()
    requests: dict[str, Request] = field(default_factory=dict)
    """By name: the future, and the test forecasts that need more than a horizon. The backtest fills it in."""

    @property
    def framework(self) -> str | None:
        return self.backend or self.recipe.framework

    @property
    def weighs_levels(self) -> bool:
        """Whether its reconciliation is chosen on validation rows. A baseline's is always bottom-up."""
        return bool(len(self.origins.aligned)) and not self.recipe.baseline

    def view(self, data: ScreenedData, scored: bool = True) -> ScreenedData:
        """The data as its model is shown it.

        A baseline is scored as its name says, but for extreme values, which would make it easy to beat.
        """
        own = data.under(self.recipe.features)
        return own.extremes_only() if scored and self.recipe.baseline else own

    def validation_set(
        self, view: ScreenedData, forecast: Forecast | None, in_sample: Forecast | None, notes: list[str]
    ) -> ValidationSet:
        recipe, metric = self.recipe, next(iter(self.metrics.values()))
        settings = recipe.levels, recipe.baselines, recipe.label, notes, recipe.bounds
        weights = next((each.training.row_weights for each in recipe.tree() if each.training), None)
        return ValidationSet(
            view, self.learning, forecast, in_sample, metric, *settings, recipe.leans, weights
        )

    def member(self, recipe: Recipe) -> Job:
        """The job of one of this ensemble's members."""
        trial = recipe.pretrained and not self.validate
        job = replace(self, recipe=recipe, validate=not trial, trial=trial)
        if recipe.needs_backend:
            return job
        return replace(job, backend=None, backend_class=None, device="cpu", gpus=0)

    def call(self, key: str, function: Callable[[Any, Any, Send], Any], data: Any, argument: Any) -> Call:
        """To be run where this job runs."""
        return Call(key, function, data, argument, self.framework, self.device, self.threads, self.gpus)

    def part(self, data: Dataset, series: slice) -> Job:
        """This job for just those series, in the row numbers of a dataset that holds only them."""
        first, stop = data.offsets[series.start], data.offsets[series.stop]
        fold, learning = (each.select(series, first) for each in (self.fold, self.learning))

        def own(rows: Ints) -> Ints:
            return rows[(first <= rows) & (rows < stop)] - first

        requests = {name: each._replace(origins=own(each.origins)) for name, each in self.requests.items()}
        return replace(self, fold=fold, learning=learning, origins=self.origins.map(own), requests=requests)
