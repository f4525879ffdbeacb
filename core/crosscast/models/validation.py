"""A network's validation windows, gathered once and scored after every epoch."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np

from crosscast.arrays import Arrays, Floats, Ints
from crosscast.dataset import Dataset
from crosscast.features.encoding import Encoding
from crosscast.forecast.forecast import Forecast
from crosscast.forecast.scoring import Targets, score
from crosscast.metrics import Metric
from crosscast.split import Fold
from crosscast.train.backend import Engine
from crosscast.train.losses import mean_loss, shares
from crosscast.train.schedule import Training
from crosscast.windows.tables import HOST, Tables


class Trainable(Protocol):
    training: Training
    encoding: Encoding

    @property
    def engine(self) -> Engine: ...


class EpochValidation:
    def __init__(
        self,
        model: Trainable,
        data: Dataset,
        fold: Fold,
        tables: Tables,
        origins: Ints,
        metrics: Mapping[str, Metric],
    ) -> None:
        self.engine, self.encoding, self.objective = model.engine, model.encoding, model.training.objective
        self.layout, self.origins, self.series = tables.layout, origins, data.series_of(origins)
        self.metrics = {name: each for name, each in metrics.items() if not each.needs_quantiles}
        self.targets = Targets(data, fold, origins, tables.layout.horizon)
        parts = [tables.with_levels(chunk) for chunk in tables.chunks(tables.locate(data, origins))]
        self.batches = [examples.batch for examples, _ in parts]
        self.target, self.weight, self.level = map(
            np.concatenate, zip(*((each.target, each.weight, level) for each, level in parts), strict=True)
        )

    def __call__(self, weights: Arrays) -> list[float]:
        """The loss, followed by each metric."""
        output: Floats = np.concatenate([self.engine.forward(weights, batch) for batch in self.batches])
        decoded = self.encoding.decode(self.layout.uncenter(output, self.level), self.series)
        forecast = Forecast.from_outputs(self.origins, decoded, "mean", self.objective.levels)
        loss = mean_loss(HOST, self.objective, output, self.target, shares(HOST, self.weight))
        return [float(loss), *(each.overall for each in score(forecast, self.targets, self.metrics).values())]
