"""The one interface through which the core fits, calls and saves every kind of model."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from crosscast.arrays import Arrays, Floats, Ints
from crosscast.bundle import Bundle
from crosscast.dataset import Dataset
from crosscast.models.recipe import Recipe
from crosscast.models.runtime import Runtime
from crosscast.models.traits import Traits
from crosscast.split import Fold
from crosscast.train.backend import Backend

if TYPE_CHECKING:
    from crosscast.plugins import Plugins


class Model(Traits, ABC):
    """Most authors want a `Network` or a `SeriesModel`, which the core wraps in this and keeps from leaking.

    Subclass it directly to combine other models. Keyword-only constructor arguments are then its options.
    """

    optional_members: ClassVar[bool] = False
    """A member that does not suit the data is left out with a note, instead of being refused."""

    catches_up = False
    """After `fit`, and before it is tested, it is given a `refit` on the training and validation rows."""

    def __init__(self, recipe: Recipe, backend: Backend | None) -> None:
        self.recipe, self.backend = recipe, backend
        self.notes: list[str] = []
        """Sentences for the user, such as a fallback that was taken."""

    @classmethod
    def members(cls, options: Mapping[str, Any], plugins: "Plugins") -> list[Any]:
        """Model entries, as in the experiment file, to be settled into `recipe.members`."""
        return []

    @abstractmethod
    def fit(self, data: Dataset, fold: Fold, runtime: Runtime) -> None:
        """Learn from the fold's training rows and watch its validation rows. The test rows are blank."""

    def refit(self, data: Dataset, fold: Fold, runtime: Runtime) -> None:
        """Learn again, after `fit`, from more rows and with no validation part."""
        self.fit(data, fold, runtime)

    @abstractmethod
    def forecast(self, data: Dataset, origins: Ints, horizon: int) -> Floats:
        """[origins, horizon, targets, outputs] in original units: one output, or one per `recipe.levels`.

        Origins are sorted, and have at least `horizon` and `recipe.horizon` rows after them, of which only
        `future` covariates and times may be used. There may be series and categories that `fit` never saw.
        """

    @abstractmethod
    def save(self) -> Bundle: ...

    @abstractmethod
    def load(self, saved: Bundle) -> None: ...

    def curves(self) -> Arrays:
        """How the last `fit` went, if it trained in steps: `epochs` (see `Course.epochs`) and `losses`."""
        return {}
