"""Convolution over time."""

from crosscast.nn.layer import Context, Layer, Parameter
from crosscast.nn.layers.shaping import pad_time
from crosscast.nn.ops import Tensor


class Convolution(Layer):
    """[batch, time, inputs] to [batch, time, outputs], padded with zeros.

    A causal step sees only itself and earlier ones; otherwise the kernel is centred on it.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        width: int,
        *,
        dilation: int = 1,
        causal: bool = True,
        bias: bool = True,
    ) -> None:
        spread = (inputs * width) ** -0.5
        self.weight = Parameter((outputs, inputs, width), spread)
        self.bias = Parameter((outputs,), spread) if bias else None
        self.dilation = dilation
        reach = dilation * (width - 1)
        self.padding = (reach, 0) if causal else (reach // 2, reach - reach // 2)

    def __call__(self, context: Context, x: Tensor) -> Tensor:
        padded = pad_time(context.ops, x, *self.padding)
        bias = context[self.bias] if self.bias else None
        return context.ops.convolve(padded, context[self.weight], bias, self.dilation)
