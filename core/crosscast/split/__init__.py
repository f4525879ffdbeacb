"""Which rows train, validate and test."""

from crosscast.split.fold import Fold, Split

__all__ = ["Fold", "Split"]
