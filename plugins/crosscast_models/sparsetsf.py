"""Cross-period sparse forecasting."""

from typing import ClassVar

from crosscast import nn


class SparseTSF(nn.Network):
    """SparseTSF: one linear map forecasts each phase of the period from its own past (Lin et al., 2024).

    A convolution first lets each step draw on its neighbours. `period` defaults to the season. With
    quantiles the map has a bias, without which they could not part.
    """

    context_seasons = 8
    defaults: ClassVar = {"features": {"center": "mean"}, "training": {"learning_rate": 0.02}}

    def __init__(self, task: nn.Task, *, period: int | None = None) -> None:
        nn.require_positive(period=period)
        self.task = task
        self.period = period or (task.season if task.season <= task.lookback else 1)
        if self.period > task.lookback:
            raise ValueError(f"period ({period}) must not exceed the lookback ({task.lookback})")
        behind, self.ahead = (-(-steps // self.period) for steps in (task.lookback, task.horizon))
        self.neighbours = nn.Convolution(1, 1, self.period // 2 * 2 + 1, causal=False, bias=False)
        self.cycles = nn.Linear(behind, self.ahead * task.outputs, bias=task.outputs > 1)

    def __call__(self, context: nn.Context, batch: nn.Batch) -> nn.Tensor:
        ops, task = context.ops, self.task
        x = nn.split_targets(ops, batch.history)
        x = x + self.neighbours(context, x[..., None])[..., 0]
        by_phase = self.cycles(context, ops.transpose(nn.segments(ops, x, self.period), (0, 2, 1)))
        by_cycle = ops.transpose(
            ops.reshape(by_phase, (-1, self.period, self.ahead, task.outputs)), (0, 2, 1, 3)
        )
        steps = ops.reshape(by_cycle, (-1, self.ahead * self.period, task.outputs))
        return nn.merge_targets(ops, steps[:, : task.horizon], task)
