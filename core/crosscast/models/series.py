"""Plain forecasters, which read each series' own history in original units."""

from abc import ABC, abstractmethod
from functools import cached_property

from crosscast.arrays import Floats, Ints
from crosscast.bundle import Bundle
from crosscast.dataset import Dataset
from crosscast.models.histories import Histories
from crosscast.models.model import Model
from crosscast.models.recipe import Recipe
from crosscast.models.runtime import Runtime
from crosscast.models.traits import Traits
from crosscast.nn.network import Task
from crosscast.plugins.registry import load
from crosscast.split import Fold
from crosscast.train.backend import Backend


class SeriesModel(Traits, ABC):
    """The constructor takes the `Task`, then keyword-only arguments, which become its YAML options."""

    deterministic = True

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
        task = Task(recipe.lookback, recipe.horizon, recipe.targets, season=recipe.season)
        self.model: SeriesModel = load(recipe.model)(task, **recipe.options)

    def fit(self, data: Dataset, fold: Fold, runtime: Runtime) -> None:
        """All that it knows, it reads from the history at each origin."""

    def forecast(self, data: Dataset, origins: Ints, horizon: int) -> Floats:
        covariates = tuple(each.name for each in self.recipe.features.inputs)
        forecast = self.model.predict(Histories(data, origins, horizon, self.recipe.levels, covariates))
        self.notes = list(dict.fromkeys(self.model.notes))
        return forecast.reshape(len(origins), horizon, len(data.targets), -1)

    def save(self) -> Bundle:
        return Bundle()

    def load(self, saved: Bundle) -> None:
        """There is no state."""
