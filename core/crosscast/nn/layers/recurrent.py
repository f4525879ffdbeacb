"""Recurrent layers, which backends run on fused kernels."""

from crosscast.nn.layer import Context, Layer, Parameter
from crosscast.nn.ops import Tensor


class LSTM(Layer):
    """[batch, time, inputs] to [batch, time, hidden]."""

    def __init__(self, inputs: int, hidden: int) -> None:
        spread = hidden**-0.5
        self.input_weight = Parameter((4 * hidden, inputs), spread)
        self.state_weight = Parameter((4 * hidden, hidden), spread)
        self.bias = Parameter((4 * hidden,), spread)

    def __call__(self, context: Context, x: Tensor) -> Tensor:
        return context.ops.lstm(x, context[self.input_weight], context[self.state_weight], context[self.bias])
