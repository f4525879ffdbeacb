"""A scale for each window that, unlike `nn.WindowScale`, covers the lags and lets a flat window move."""

import numpy as np

from crosscast.nn import Batch, Ops, Task, Tensor, join

LEAST_SCALE = 0.3
"""Added to a window's scale, so that a quiet stretch is not blown up to full size."""


class WindowUnits:
    """Divides a batch by each window's scale, whose logarithm adds a static channel for each target."""

    def __init__(self, ops: Ops, task: Task, batch: Batch) -> None:
        self.ops, self.shape = ops, (-1, task.horizon, task.targets, task.outputs)
        self.scale = _window_scale(ops, task, batch)
        self.batch = _divided(ops, task, batch, self.scale)

    def restore(self, forecast: Tensor) -> Tensor:
        """[batch, horizon, targets * outputs] to a network's output, in the units that were given."""
        return self.ops.reshape(forecast, self.shape) * self.scale[..., None]


def lag_owners(task: Task) -> Tensor:
    """[targets, channels] 1 where one of `Task.lag_channels` belongs to the target."""
    return np.tile(np.repeat(np.eye(task.targets), task.lags, axis=1), 2)


def _window_scale(ops: Ops, task: Task, batch: Batch) -> Tensor:
    """[batch, 1, targets] From the spread of the window, and the distance of the lags from its last value."""
    spread = ops.mean(ops.abs(batch.history - ops.mean(batch.history, 1, keepdims=True)), 1, keepdims=True)
    if not task.lags:
        return spread + LEAST_SCALE
    first, count = task.lag_channels.start, task.targets * task.lags
    lags = ops.mean(ops.abs(batch.future[..., first : first + count]), 1)
    distance = ops.mean(ops.reshape(lags, (-1, 1, task.targets, task.lags)), 3)
    return 0.5 * (spread + distance) + LEAST_SCALE


def _divided(ops: Ops, task: Task, batch: Batch, scale: Tensor) -> Batch:
    """All that is in the targets' units. The scale itself becomes a static input."""

    def lags_divided(x: Tensor) -> Tensor:
        if not (task.lags and x.shape[2]):
            return x
        owners = np.zeros((task.targets, x.shape[2]))
        owners[:, task.lag_channels] = lag_owners(task)
        return x * ((1.0 / scale - 1.0) @ ops.constant(owners) + 1.0)

    return batch._replace(
        history=batch.history / scale,
        past=lags_divided(batch.past),
        future=lags_divided(batch.future),
        static=join(ops, batch.static, ops.log(scale[:, 0])),
    )
