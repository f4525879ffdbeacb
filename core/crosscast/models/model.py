"""The one interface through which the core fits, calls and saves every kind of single model."""

from abc import ABC, abstractmethod

from crosscast.abilities import Abilities, Statistic
from crosscast.arrays import Arrays, Floats, Ints
from crosscast.bundle import Bundle
from crosscast.dataset import Dataset
from crosscast.forecast.forecast import Forecast
from crosscast.models.recipe import Recipe
from crosscast.plugins.registry import load
from crosscast.split import Fold
from crosscast.train.backend import Backend
from crosscast.train.runtime import Runtime


class Model(ABC):
    """Most authors want a `Network`, `Regressor` or `SeriesModel`, which the core wraps in this.

    In a direct subclass, keyword-only constructor arguments are the model's YAML options.
    """

    model_kind = "custom"

    def __init__(self, recipe: Recipe, backend: Backend | None) -> None:
        self.recipe, self.backend = recipe, backend
        self.notes: list[str] = []
        """Sentences for the user, such as a fallback that was taken."""

    @property
    def statistic(self) -> Statistic:
        """What its point forecast estimates. Where that is not the wanted mean, the core corrects it."""
        declared = Abilities.of(load(self.recipe.model)).estimates
        return "median" if declared == "median" else self.recipe.point

    @abstractmethod
    def fit(self, data: Dataset, fold: Fold, runtime: Runtime) -> None:
        """Learn from the fold's training rows, and stop by its validation rows. The test rows are blank."""

    def refit(self, data: Dataset, fold: Fold, runtime: Runtime) -> None:
        """After `fit` or `load`, learn from more rows, with no validation part."""
        self.fit(data, fold, runtime)

    @abstractmethod
    def forecast(self, data: Dataset, origins: Ints, horizon: int) -> Forecast | Floats:
        """A `Forecast`; or an array [origins, horizon, targets, outputs], with one output or one per level.

        Origins are sorted, and have at least `horizon` and `recipe.horizon` rows after them, of which only
        `future` covariates and times may be used. There may be series and categories that `fit` never saw.
        `horizon` may exceed `recipe.horizon`, as it does for a stale series and across a clock change.
        """

    @abstractmethod
    def save(self) -> Bundle: ...

    @abstractmethod
    def load(self, saved: Bundle) -> None: ...

    def curves(self) -> Arrays:
        """For a model that trains in steps: `epochs` (see `TrainingState.epochs`) and `losses`."""
        return {}
