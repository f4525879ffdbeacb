"""Decomposition and two linear maps."""

from crosscast import nn


class DLinear(nn.Network):
    """One linear map for the trend and one for the remainder (Zeng et al., 2023).

    The trend is a moving average of `kernel` steps. All targets share the maps.
    """

    def __init__(self, task: nn.Task, *, kernel: int = 25) -> None:
        self.smooth = nn.MovingAverage(kernel)
        self.trend = nn.TimeLinear(task.lookback, task.horizon, task.outputs)
        self.remainder = nn.TimeLinear(task.lookback, task.horizon, task.outputs)

    def __call__(self, context: nn.Context, batch: nn.Batch) -> nn.Tensor:
        trend = self.smooth(context, batch.history)
        return self.trend(context, trend) + self.remainder(context, batch.history - trend)
