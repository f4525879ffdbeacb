"""A network's validation windows, gathered once and answered after every epoch."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from crosscast.arrays import Arrays, Floats, Ints
from crosscast.dataset import Dataset
from crosscast.metrics import Metric
from crosscast.metrics.scoring import Targets
from crosscast.models.caution import earned_trust
from crosscast.split import Fold
from crosscast.train.losses import mean_loss, shares
from crosscast.windows.tables import HOST, Tables

if TYPE_CHECKING:
    from crosscast.models.neural import NeuralModel


class Validation:
    def __init__(
        self,
        model: "NeuralModel",
        data: Dataset,
        fold: Fold,
        tables: Tables,
        origins: Ints,
        metrics: Mapping[str, Metric],
    ) -> None:
        self.model, self.encoding, self.data, self.origins = model, model.encoding, data, origins
        self.metrics = {name: each for name, each in metrics.items() if not each.needs_quantiles}
        self.targets = Targets(data, fold, origins, model.task.horizon)
        parts = [tables.with_levels(chunk) for chunk in tables.chunks(tables.locate(data, origins))]
        self.batches = [examples.batch for examples, _ in parts]
        self.target, self.weight, self.level = map(
            np.concatenate, zip(*((each.target, each.weight, level) for each, level in parts), strict=True)
        )

    def __call__(self, weights: Arrays) -> list[float]:
        """The loss, followed by each metric."""
        output, objective = self._output(weights), self.model.training.objective
        scaled = self.model.layout.uncenter(output, self.level)
        forecast = self.encoding.decode(scaled, self.data.series_of(self.origins))
        scores = self.targets.score(forecast, objective.levels, self.metrics).values()
        loss = mean_loss(HOST, objective, output, self.target, shares(HOST, self.weight))
        return [float(loss), *(each.overall for each in scores)]

    def trust(self, weights: Arrays) -> float:
        horizon = self.model.task.horizon
        rows = np.unique(self.data.ahead(self.origins, horizon))
        independent = np.count_nonzero(~np.isnan(self.data.values[rows])) / horizon
        return earned_trust(
            self._output(weights)[..., self.model.median], self.target, self.weight, independent
        )

    def _output(self, weights: Arrays) -> Floats:
        return np.concatenate([self.model.engine.forward(weights, batch) for batch in self.batches])
