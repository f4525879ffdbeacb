"""Tells the kinds of model class apart, and wraps each as a `Model`."""

from collections.abc import Iterable

from crosscast.models.model import Model
from crosscast.models.neural import NeuralModel
from crosscast.models.recipe import Recipe
from crosscast.models.series import SeriesAdapter, SeriesModel
from crosscast.models.tabular import Regressor, TabularModel
from crosscast.nn.network import Network
from crosscast.plugins.registry import load
from crosscast.train.backend import Backend

ADAPTERS: dict[type, type[Model]] = {
    Network: NeuralModel,
    SeriesModel: SeriesAdapter,
    Regressor: TabularModel,
}


def adapter(model: type) -> type[Model]:
    """The `Model` class that runs this one. Anything not of a neutral kind is a framework's own module."""
    if issubclass(model, Model):
        return model
    return next((wrapper for kind, wrapper in ADAPTERS.items() if issubclass(model, kind)), NeuralModel)


def is_neutral(model: type) -> bool:
    return issubclass(model, (Model, *ADAPTERS))


def native_backend(model: type, backends: Iterable[str]) -> str | None:
    """The backend named after the package that one of the class's bases comes from."""
    packages = {base.__module__.partition(".")[0] for base in model.__mro__}
    return (
        None
        if is_neutral(model)
        else next((name for name in backends if name in packages and name != "numpy"), None)
    )


def build_model(recipe: Recipe, backend: Backend | None) -> Model:
    model = load(recipe.model)
    if issubclass(model, Model):
        return model(recipe, backend, **recipe.options)
    return adapter(model)(recipe, backend)
