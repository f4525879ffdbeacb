"""Linear maps along the time axis, applied to each channel alike."""

import numpy as np

from crosscast.nn.layer import Context, Layer
from crosscast.nn.layers.basic import Linear
from crosscast.nn.layers.sizes import require_positive
from crosscast.nn.ops import Tensor


class TimeLinear(Layer):
    """[batch, lookback, channels] to [batch, horizon, channels, outputs]."""

    def __init__(self, lookback: int, horizon: int, outputs: int = 1, *, gain: float = 1.0) -> None:
        self.linear = Linear(lookback, horizon * outputs, gain=gain)
        self.shape = (horizon, outputs)

    def __call__(self, context: Context, x: Tensor) -> Tensor:
        ops = context.ops
        mapped = self.linear(context, ops.transpose(x, (0, 2, 1)))
        return ops.transpose(ops.reshape(mapped, (-1, x.shape[2], *self.shape)), (0, 2, 1, 3))


class MovingAverage(Layer):
    """[batch, time, ...] to the same shape: the centred mean of `kernel` steps, with the ends repeated."""

    def __init__(self, kernel: int) -> None:
        require_positive(kernel=kernel)
        self.kernel = kernel

    def __call__(self, context: Context, x: Tensor) -> Tensor:
        steps = np.clip(np.arange(x.shape[1] + self.kernel - 1) - self.kernel // 2, 0, x.shape[1] - 1)
        return _moving_sum(context.ops.take(x, context.ops.constant(steps), 1), self.kernel) / self.kernel


def _moving_sum(x: Tensor, width: int) -> Tensor:
    """By doubling, which takes log(width) additions."""
    if width == 1:
        return x
    half, length = width // 2, x.shape[1] - width + 1
    halves = _moving_sum(x, half)
    total = halves[:, :length] + halves[:, half : half + length]
    return total + x[:, width - 1 :] if width % 2 else total
