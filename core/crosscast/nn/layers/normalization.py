"""Normalisation, with one epsilon for every backend."""

from crosscast.nn.layer import Buffer, Context, Layer, Parameter
from crosscast.nn.ops import Ops, Tensor

_EPSILON = 1e-5


class LayerNorm(Layer):
    """[..., size] to the same shape. Standardises the last axis, then applies a learned scale and shift."""

    def __init__(self, size: int) -> None:
        self.scale = Parameter((size,), value=1.0)
        self.shift = Parameter((size,))

    def __call__(self, context: Context, x: Tensor) -> Tensor:
        return context.ops.normalize(x, context[self.scale], context[self.shift], _EPSILON)


class BatchNorm(Layer):
    """[batch, ..., size] to the same shape.

    Standardises the last axis over all the others while training, and by running statistics afterwards. The
    running variance is the biased one, as in Keras; torch keeps the unbiased.
    """

    def __init__(self, size: int, momentum: float = 0.1) -> None:
        self.scale = Parameter((size,), value=1.0)
        self.shift = Parameter((size,))
        self.mean = Buffer((size,))
        self.variance = Buffer((size,), value=1.0)
        self.momentum = momentum

    def __call__(self, context: Context, x: Tensor) -> Tensor:
        ops, axes = context.ops, tuple(range(len(x.shape) - 1))
        mean = ops.mean(x, axes) if context.training else context[self.mean]
        centered = x - mean
        variance = ops.mean(centered * centered, axes) if context.training else context[self.variance]
        if context.training:
            for buffer, seen in (self.mean, mean), (self.variance, variance):
                context.updates[buffer] = context[buffer] + self.momentum * (seen - context[buffer])
        return centered * (context[self.scale] / ops.sqrt(variance + _EPSILON)) + context[self.shift]


class WindowScale:
    """Standardises each window of each target, and undoes that on its forecast (Kim et al., 2022).

    It is made in the forward pass, from [batch, time, targets]. Its `history` has the same shape, and its
    `mean` and `deviation` are [batch, 1, targets].
    """

    def __init__(self, ops: Ops, history: Tensor) -> None:
        self.mean = ops.mean(history, 1, keepdims=True)
        centered = history - self.mean
        self.deviation = ops.sqrt(ops.mean(centered * centered, 1, keepdims=True) + _EPSILON)
        self.history = centered / self.deviation

    def restore(self, forecast: Tensor) -> Tensor:
        """[batch, horizon, targets, outputs], back in the units of the history that was given."""
        return forecast * self.deviation[..., None] + self.mean[..., None]
