"""Dense layers and dropout."""

from crosscast.nn.layer import Context, Layer, Parameter
from crosscast.nn.layers.sizes import require_positive
from crosscast.nn.ops import Tensor


class Linear(Layer):
    """[..., inputs] to [..., outputs]. `gain` scales the initial weights; 0 starts the layer silent."""

    def __init__(self, inputs: int, outputs: int, *, bias: bool = True, gain: float = 1.0) -> None:
        spread = gain / inputs**0.5
        self.weight = Parameter((outputs, inputs), spread)
        self.bias = Parameter((outputs,), spread) if bias else None

    def __call__(self, context: Context, x: Tensor) -> Tensor:
        return context.ops.linear(x, context[self.weight], context[self.bias] if self.bias else None)


class Dropout(Layer):
    """[batch, ...] to the same shape. While training, it zeroes a share `rate` and scales up the rest."""

    def __init__(self, rate: float) -> None:
        if not 0 <= rate < 1:
            raise ValueError(f"dropout must be at least 0 and below 1, not {rate}")
        self.rate = rate

    def __call__(self, context: Context, x: Tensor) -> Tensor:
        return context.drop(x, self.rate) if context.drop and self.rate else x


class Dense(Layer):
    """[..., inputs] to [..., hidden], through `layers` of a linear map, a ReLU and dropout."""

    def __init__(self, inputs: int, hidden: int, layers: int = 1, dropout: float = 0.0) -> None:
        require_positive(hidden=hidden, layers=layers)
        self.layers = [Linear(hidden if depth else inputs, hidden) for depth in range(layers)]
        self.dropout = Dropout(dropout)

    def __call__(self, context: Context, x: Tensor) -> Tensor:
        for layer in self.layers:
            x = self.dropout(context, context.ops.relu(layer(context, x)))
        return x
