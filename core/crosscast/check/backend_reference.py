"""What a backend's training is compared with: the same step in float64, by finite differences."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from crosscast.nn.layer import Buffer, Context, Parameter
from crosscast.nn.network import Batch, Network, Task
from crosscast.nn.numpy_ops import NumpyOps
from crosscast.nn.ops import Ops, Tensor
from crosscast.train.backend import Examples, Objective, Steps, Trainer, WindowSource
from crosscast.train.computation import NeutralComputation
from crosscast.train.step import Step
from crosscast.train.trainer import StepTrainer

TASK = Task(lookback=3, horizon=2, outputs=2)
ORIGINS = 40


class FiniteDifferences(NumpyOps):
    def differentiate(
        self, function: Callable[[Sequence[Tensor]], tuple[Tensor, Any]], inputs: Sequence[Tensor]
    ) -> tuple[tuple[Tensor, Any], Sequence[Tensor]]:
        moved, nudge = [np.array(each) for each in inputs], 1e-6
        gradients = [np.zeros_like(each) for each in moved]
        for values, gradient in zip(moved, gradients, strict=True):
            for at, value in np.ndenumerate(values.copy()):
                for sign in (1, -1):
                    values[at] = value + sign * nudge
                    gradient[at] += sign * np.sum(function(moved)[0]) / (2 * nudge)
                values[at] = value
        return function(inputs), gradients


def reference_trainer(network: Network, source: WindowSource, objective: Objective) -> Trainer:
    ops = FiniteDifferences()
    return StepTrainer(Step(ops, NeutralComputation(ops, network), objective), source)


@dataclass(frozen=True)
class Wave:
    """A `WindowSource` of one simulated series with every fifth target missing. Origins are below ORIGINS."""

    task: Task = TASK
    ops: Ops = NumpyOps()  # noqa: RUF009
    table: Tensor = None

    def on(self, ops: Ops) -> Self:
        times = np.arange(ORIGINS + self.task.lookback + self.task.horizon)
        return replace(self, ops=ops, table=ops.constant(np.stack([2 * np.sin(times), times % 5 > 0], 1)))

    def examples(self, origins: Tensor) -> Examples:
        ops, lookback = self.ops, self.task.lookback
        rows = ops.take(self.table, origins[:, None] + ops.constant(np.arange(lookback + self.task.horizon)))
        before, after = rows[:, :lookback], rows[:, lookback:]
        batch = Batch(before[..., :1], before[..., 1:], before[..., :0], after[..., :0], rows[:, 0, :0])
        return Examples(batch, after[..., :1], after[..., 1:])


class Toy(Network):
    """Two layers with dropout, an unused parameter, and optionally a running mean of its batches."""

    def __init__(self, *, buffer: bool = False) -> None:
        self.first, self.second = Parameter((2, TASK.lookback), 1.0), Parameter((4, 2), 1.0)
        self.unused = Parameter((1,), 1.0)
        self.level = Buffer((2,), value=0.5) if buffer else None

    def __call__(self, context: Context, batch: Batch) -> Tensor:
        ops, drop = context.ops, context.drop or (lambda x, _: x)
        x = ops.linear(drop(ops.concat([batch.history, batch.past], 2)[..., 0], 0.1), context[self.first])
        if self.level:
            level = context[self.level]
            if context.training:
                context.updates[self.level] = ops.blend(level, ops.mean(x, 0), 0.3)
            x = x - level
        return ops.reshape(ops.linear(drop(ops.tanh(x), 0.25), context[self.second]), (-1, 2, 1, 2))


def some_steps(count: int, width: int = 6, seed: int = 0) -> Steps:
    """With a falling rate, and every third batch short."""
    origins = np.random.default_rng(seed).integers(0, ORIGINS, (count, width))
    origins[2::3, width // 2 + 1 :] = -1
    return Steps(origins, np.linspace(0.01, 0.005, count))
