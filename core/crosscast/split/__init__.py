"""Which rows train, validate and test."""

from typing import TYPE_CHECKING

from crosscast.deferred import deferred
from crosscast.split.fold import Fold, Split
from crosscast.split.holdout import Holdout

if TYPE_CHECKING:
    from crosscast.experiment.schema import SplitSettings

__all__ = ["Fold", "Holdout", "Split", "SplitSettings"]

# The settings need pydantic, which a worker must not wait for.
__getattr__ = deferred(__name__, {"SplitSettings": "experiment.schema"})
