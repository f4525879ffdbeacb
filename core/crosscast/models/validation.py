"""A network's validation windows, gathered once and scored after every epoch."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np

from crosscast.abilities import Statistic
from crosscast.arrays import Arrays, Floats, Ints
from crosscast.dataset import Dataset
from crosscast.features.encoding import Encoding
from crosscast.forecast.forecast import Forecast
from crosscast.forecast.scoring import Targets, score
from crosscast.losses.plugin import Units
from crosscast.metrics import Metric
from crosscast.models.sampling import distribution_of, point_of
from crosscast.nn.network import Task
from crosscast.nn.numpy_ops import NumpyOps
from crosscast.split import Fold
from crosscast.train.backend import Engine
from crosscast.train.losses import mean_loss, shares
from crosscast.train.schedule import Training
from crosscast.windows.tables import HOST
from crosscast.windows.training import TrainingWindows


class Trainable(Protocol):
    training: Training
    encoding: Encoding
    task: Task

    @property
    def engine(self) -> Engine: ...

    @property
    def statistic(self) -> Statistic: ...

    def grouped(self, data: Dataset, origins: Ints) -> Ints: ...


class EpochValidation:
    def __init__(
        self,
        model: Trainable,
        data: Dataset,
        fold: Fold,
        windows: TrainingWindows,
        origins: Ints,
        metrics: Mapping[str, Metric],
    ) -> None:
        self.engine, self.encoding, self.objective = model.engine, model.encoding, model.training.objective
        tables, self.statistic = windows.tables, model.statistic
        self.layout, self.origins, self.series = tables.layout, origins, data.series_of(origins)
        self.metrics = {name: each for name, each in metrics.items() if not each.needs_quantiles}
        self.targets = Targets(data, fold, origins, tables.layout.horizon)
        rows = model.grouped(data, origins).ravel()
        order = np.argsort(rows)
        self.scored = order[np.searchsorted(rows, origins, sorter=order)]
        """The place of each origin among the rows that are run."""
        chunks = tables.chunks(tables.locate(data, rows), model.task.series)
        parts = [windows.with_levels(chunk) for chunk in chunks]
        self.batches = [examples.batch for examples, _ in parts]
        arrays = zip(*((level, each.target, each.weight, *each.units) for each, level in parts), strict=True)
        self.level, self.target, self.weight, *self.units = (
            np.concatenate(each)[self.scored] for each in arrays
        )

    def __call__(self, weights: Arrays) -> list[float]:
        """The loss, followed by each metric."""
        output = np.concatenate([self.engine.forward(weights, batch) for batch in self.batches])[self.scored]
        # A likelihood is a small difference of large terms.
        ops = NumpyOps() if self.objective.plugin else HOST
        share = shares(ops, self.weight)
        loss = mean_loss(ops, self.objective, ops.constant(output), self.target, share, tuple(self.units))
        scores = score(self._forecast(output), self.targets, self.metrics)
        return [float(loss), *(each.overall for each in scores.values())]

    def _forecast(self, output: Floats) -> Forecast:
        if loss := self.objective.distribution:
            point = point_of(distribution_of(loss, output, Units(*self.units[1:])), self.statistic)
            return Forecast(self.origins, point[..., 0], self.statistic)
        decoded = self.encoding.decode(self.layout.uncenter(output, self.level), self.series)
        return Forecast.from_outputs(self.origins, decoded, "mean", self.objective.levels)
