"""Which rows train, validate and test."""

from typing import TYPE_CHECKING, Any

from crosscast.split.fold import Fold, Split
from crosscast.split.holdout import Holdout

if TYPE_CHECKING:
    from crosscast.experiment.schema import SplitSettings

__all__ = ["Fold", "Holdout", "Split", "SplitSettings"]


def __getattr__(name: str) -> Any:
    """The settings need pydantic, which a worker must not wait for."""
    if name != "SplitSettings":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from crosscast.experiment.schema import SplitSettings

    return SplitSettings
