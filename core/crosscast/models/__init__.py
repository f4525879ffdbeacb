"""The kinds of model, and the one interface through which the core fits, calls and saves them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crosscast.models.histories import Histories, History
    from crosscast.models.model import Model
    from crosscast.models.recipe import Recipe
    from crosscast.models.runtime import Runtime
    from crosscast.models.series import SeriesModel
    from crosscast.models.tabular import Regressor, Samples

__all__ = ["Histories", "History", "Model", "Recipe", "Regressor", "Runtime", "Samples", "SeriesModel"]

# Imported on first use, because `crosscast.nn` imports this package for its traits.
_HOMES = {"History": "histories", "Regressor": "tabular", "Samples": "tabular", "SeriesModel": "series"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, name.lower())}"), name)
