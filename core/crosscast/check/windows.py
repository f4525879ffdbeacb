"""A few simulated windows for the checks to train and forecast on."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crosscast.arrays import Ints
from crosscast.nn import Batch, Ops, Task, Tensor
from crosscast.train.backend import Examples

ROWS = 8


@dataclass(frozen=True)
class Windows:
    """Consecutive windows of each seasonal series, with random covariates: the smallest `WindowSource`."""

    batch: Batch
    target: Tensor
    ops: Ops | None = None

    @classmethod
    def simulate(cls, task: Task) -> Self:
        random = np.random.default_rng(0)
        origins, series = np.divmod(np.arange(ROWS * task.series)[:, None, None], task.series)
        times = origins + np.arange(task.lookback + task.horizon)[:, None]
        values = np.sin(2 * np.pi * times / max(task.season, 4) + np.arange(task.targets) + 0.7 * series)
        values = (values + random.normal(0, 0.05, values.shape)).astype(np.float32)
        shapes = (task.lookback, task.past), (task.horizon, task.future), (task.static,)
        covariates = (random.standard_normal((len(values), *shape), np.float32) for shape in shapes)
        history = values[:, : task.lookback]
        return cls(Batch(history, np.ones_like(history), *covariates), values[:, task.lookback :])

    def rows(self, chosen: slice | Ints) -> Batch:
        return Batch(*(each[chosen] for each in self.batch))

    def on(self, ops: Ops) -> Self:
        return replace(
            self, batch=Batch(*map(ops.constant, self.batch)), target=ops.constant(self.target), ops=ops
        )

    def examples(self, origins: Tensor) -> Examples:
        assert self.ops is not None
        target = self.ops.take(self.target, origins)
        return Examples(
            Batch(*(self.ops.take(each, origins) for each in self.batch)), target, target * 0.0 + 1.0
        )
