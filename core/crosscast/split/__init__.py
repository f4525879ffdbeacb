"""Which rows train, validate and test."""

from crosscast.experiment.schema import SplitSettings
from crosscast.split.fold import Fold, Split
from crosscast.split.folds import make_folds
from crosscast.split.holdout import Holdout

__all__ = ["Fold", "Holdout", "Split", "SplitSettings", "make_folds"]
