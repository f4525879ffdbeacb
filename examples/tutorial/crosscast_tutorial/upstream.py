"""A network that sees every series."""

from typing import ClassVar

from crosscast import nn


class Upstream(nn.Network):
    """A linear map of a series' window, and of the sum of those that link to it."""

    uses, joint = ("links",), True
    defaults: ClassVar = {"training": {"scope": "joint"}}

    def __init__(self, task: nn.Task) -> None:
        self.task, self.linear = task, nn.TimeLinear(2 * task.lookback, task.horizon, task.outputs)

    def __call__(self, context: nn.Context, batch: nn.Batch) -> nn.Tensor:
        ops = context.ops
        windows = nn.group_series(ops, nn.flatten(ops, batch.history * batch.observed), self.task)
        sums = ops.constant(self.task.adjacency.T) @ windows
        upstream = ops.reshape(sums, (-1, *batch.history.shape[1:]))
        return self.linear(context, ops.concat([batch.history, upstream], 1))
