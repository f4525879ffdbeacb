"""The Split interface, and the checks that every split must pass."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from crosscast.arrays import Ints
from crosscast.dataset import Dataset
from crosscast.errors import UserError

if TYPE_CHECKING:
    from crosscast.experiment.schema import Experiment, SplitSettings
    from crosscast.plugins import Plugins


@dataclass(frozen=True, eq=False)
class Fold:
    """Four row numbers for each series, which bound three consecutive parts. A part may be empty."""

    train_start: Ints
    validation_start: Ints
    test_start: Ints
    test_stop: Ints

    @classmethod
    def everything(cls, data: Dataset) -> "Fold":
        """Train on all rows."""
        stop = data.observed[1]
        return cls(data.starts, stop, stop, stop)

    @property
    def bounds(self) -> tuple[Ints, Ints, Ints, Ints]:
        return self.train_start, self.validation_start, self.test_start, self.test_stop

    @property
    def train(self) -> tuple[Ints, Ints]:
        return self.train_start, self.validation_start

    @property
    def validation(self) -> tuple[Ints, Ints]:
        return self.validation_start, self.test_start

    @property
    def test(self) -> tuple[Ints, Ints]:
        return self.test_start, self.test_stop

    def select(self, series: slice, first_row: int) -> "Fold":
        """This fold for a dataset of just those series, which began at `first_row`."""
        return Fold(*(rows[series] - first_row for rows in self.bounds))


class Split(ABC):
    """Keyword-only constructor arguments become the keys of `split.options`."""

    @abstractmethod
    def folds(self, data: Dataset, settings: "SplitSettings", horizon: int) -> list[Fold]:
        """Oldest first."""


def make_folds(data: Dataset, experiment: "Experiment", plugins: "Plugins") -> list[Fold]:
    from crosscast.experiment.presets import complete
    from crosscast.plugins.options import checked_options

    settings = experiment.split
    refits = any(complete(entry, experiment).training.refit for entry in experiment.model)  # type: ignore[union-attr]
    if settings.test == 0 and settings.validation == "auto" and not (refits or experiment.quantiles):
        settings = settings.model_copy(update={"validation": 0})  # or the last rows would never be trained on
    method = plugins["split"].get(settings.method, "split.method")
    split = method(**checked_options(method, settings.options, "split.options"))
    folds: list[Fold] = split.folds(data, settings, experiment.window.horizon)
    for fold in folds:
        if (np.diff([data.starts, *fold.bounds, data.stops], axis=0) < 0).any():
            raise UserError(
                f'"{settings.method}" gave parts that overlap or leave their series.', "split.method"
            )
    return folds
