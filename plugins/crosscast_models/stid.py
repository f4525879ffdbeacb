"""Spatial and temporal identities."""

from functools import partial
from typing import ClassVar

from crosscast import nn
from crosscast_models.recurrent_head import RecurrentHead


class STID(nn.Network):
    """Residual dense layers on each series' window, beside a learnt identity for it (Shao et al., 2022).

    Series share weights but do not read one another. Calendar terms stand in for the paper's tables of times,
    so that any frequency will do, and the forecast comes from the same head as `lstm`'s.
    """

    uses = ("past", "future", "static")
    context_seasons = 0
    defaults: ClassVar = {"training": {"scope": "joint"}}

    def __init__(self, task: nn.Task, *, hidden: int = 32, layers: int = 3, dropout: float = 0.15) -> None:
        nn.require_positive(hidden=hidden, layers=layers)
        self.task, size = task, 3 * hidden
        self.window = nn.Linear(task.lookback * task.targets, hidden)
        self.identity = nn.Parameter((task.series, hidden), hidden**-0.5)
        self.latest = nn.Linear(task.targets + task.past + task.static, hidden)
        self.blocks = [(nn.Dense(size, size, 1, dropout), nn.Linear(size, size)) for _ in range(layers)]
        self.head = RecurrentHead(task, size, size)

    def __call__(self, context: nn.Context, batch: nn.Batch) -> nn.Tensor:
        return self.head(context, partial(self._summarize, context, batch), batch)

    def _summarize(self, context: nn.Context, batch: nn.Batch, inputs: nn.Tensor) -> nn.Tensor:
        ops, task = context.ops, self.task
        window = self.window(context, nn.flatten(ops, inputs[..., : task.targets]))
        identity = nn.ungroup_series(ops, nn.group_series(ops, window * 0.0, task) + context[self.identity])
        x = nn.join(ops, window, identity, self.latest(context, nn.join(ops, inputs[:, -1], batch.static)))
        for dense, output in self.blocks:
            x = x + output(context, dense(context, x))
        return x
