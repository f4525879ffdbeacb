"""Which rows train, validate and test."""

from crosscast.split.fold import Fold, Split, make_folds

__all__ = ["Fold", "Split", "make_folds"]
