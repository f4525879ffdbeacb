"""A scale for each window that, unlike `nn.WindowScale`, covers the lags and lets a flat window move."""

from crosscast import nn
from crosscast_models.recurrent_head import _divided, _window_scale


class WindowUnits:
    """Divides a batch by each window's scale, whose logarithm adds a static channel for each target."""

    def __init__(self, ops: nn.Ops, task: nn.Task, batch: nn.Batch) -> None:
        self.ops, self.shape = ops, (-1, task.horizon, task.targets, task.outputs)
        self.scale = _window_scale(ops, task, batch)
        self.batch = _divided(ops, task, batch, self.scale)

    def restore(self, forecast: nn.Tensor) -> nn.Tensor:
        """[batch, horizon, targets * outputs] to a network's output, in the units that were given."""
        return self.ops.reshape(forecast, self.shape) * self.scale[..., None]
