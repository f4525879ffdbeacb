"""A split."""

from dataclasses import replace

import numpy as np

from crosscast.dataset import Dataset
from crosscast.split import Fold, Holdout, Split, SplitSettings


class Sliding(Split):
    """The usual folds, each trained on just the `steps` before its validation rows."""

    def __init__(self, *, steps: int) -> None:
        self.steps = steps

    def folds(self, data: Dataset, settings: SplitSettings, horizon: int) -> list[Fold]:
        return [
            replace(fold, train_start=np.maximum(fold.train_start, fold.validation_start - self.steps))
            for fold in Holdout().folds(data, settings, horizon)
        ]
