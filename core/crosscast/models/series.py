"""Plain forecasters, which read each series' own history in original units."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property

from crosscast.arrays import Floats, Ints
from crosscast.bundle import Bundle
from crosscast.dataset import Dataset
from crosscast.models.histories import Histories
from crosscast.models.model import Model
from crosscast.models.recipe import Recipe
from crosscast.nn.network import Task
from crosscast.plugins.registry import load
from crosscast.split import Fold
from crosscast.train.backend import Backend
from crosscast.train.runtime import Runtime


class SeriesModel(ABC):
    """The constructor takes the `Task`, then keyword-only arguments, which become its YAML options."""

    model_kind = "series"
    deterministic = True
    learns = False
    preprocessing: tuple[str, ...] = ()

    def __init__(self, task: Task) -> None:
        self.task = task

    @cached_property
    def notes(self) -> list[str]:
        """Add a sentence for the user here, such as a fallback that was taken."""
        return []

    @abstractmethod
    def predict(self, histories: Histories) -> Floats:
        """[origins, horizon, targets], or with one more axis for `histories.levels`."""


class SeriesAdapter(Model):
    def __init__(self, recipe: Recipe, backend: Backend | None) -> None:
        super().__init__(recipe, backend)
        task = Task(recipe.lookback, recipe.horizon, recipe.targets, season=recipe.season, point=recipe.point)
        task = replace(task, memory=recipe.baselines[-1].steps) if recipe.baselines else task
        self.model: SeriesModel = load(recipe.model)(task, **recipe.options)

    def fit(self, data: Dataset, fold: Fold, runtime: Runtime) -> None:
        """There is nothing to fit: it reads the history at each origin."""

    def forecast(self, data: Dataset, origins: Ints, horizon: int) -> Floats:
        covariates = tuple(self.recipe.covariates())
        forecast = self.model.predict(Histories(data, origins, horizon, self.recipe.levels, covariates))
        self.notes = list(dict.fromkeys(self.model.notes))
        return forecast.reshape(len(origins), horizon, len(data.targets), -1)

    def save(self) -> Bundle:
        return Bundle()

    def load(self, saved: Bundle) -> None:
        """There is no state."""
