"""One model on one backend, device, seed and fold, as plain data."""

from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from crosscast.arrays import Arrays, Ints
from crosscast.dataset import Dataset
from crosscast.metrics import Metric
from crosscast.models.recipe import Recipe
from crosscast.plugins.registry import load
from crosscast.split import Fold
from crosscast.train.backend import Backend


@dataclass(frozen=True, eq=False)
class Job:
    recipe: Recipe
    backend: str
    """"none" for a model that uses no framework."""
    device: str
    seed: int
    fold_number: int
    fold: Fold
    origins: dict[str, Ints]
    """What to forecast from: any of "train", "validation" and "test"; and "future" to save the model."""
    metrics: dict[str, Metric] = field(default_factory=dict)
    backend_class: Any = None
    threads: int = 1
    series: slice | None = None
    """A model per series is fitted in parts, each for a run of series."""
    checkpoint: Arrays | None = None

    def part(self, data: Dataset, series: slice) -> "Job":
        """This job for just those series, in the row numbers of a dataset that holds only them."""
        first, stop = data.offsets[series.start], data.offsets[series.stop]
        origins = {name: rows[(first <= rows) & (rows < stop)] - first for name, rows in self.origins.items()}
        return replace(self, series=series, fold=self.fold.select(series, first), origins=origins)


@cache
def open_backend(backend_class: Any, device: str, threads: int) -> Backend:
    return load(backend_class)(device, threads)
