"""Recurrent layers, which backends run on fused kernels."""

import numpy as np

from crosscast.nn.layer import Context, Layer, Parameter
from crosscast.nn.layers.basic import Dropout
from crosscast.nn.layers.sizes import require_positive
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


class GRU(Layer):
    """[batch, time, inputs] to [batch, time, hidden], from `state` [batch, hidden] or from zero."""

    def __init__(self, inputs: int, hidden: int) -> None:
        spread = hidden**-0.5
        self.input_weight = Parameter((3 * hidden, inputs), spread)
        self.state_weight = Parameter((3 * hidden, hidden), spread)
        self.input_bias = Parameter((3 * hidden,), spread)
        self.state_bias = Parameter((3 * hidden,), spread)

    def __call__(self, context: Context, x: Tensor, state: Tensor | None = None) -> Tensor:
        weights = context[self.input_weight], context[self.state_weight]
        return context.ops.gru(x, *weights, context[self.input_bias], context[self.state_bias], state)


class RecurrentStack(Layer):
    """[batch, time, inputs] to the last state, [batch, self.size]. Dropout follows every layer.

    A bidirectional layer also reads the window backwards, and that direction's last state is at its start.
    """

    def __init__(
        self,
        cell: type[LSTM | GRU],
        inputs: int,
        hidden: int,
        layers: int = 1,
        dropout: float = 0.0,
        bidirectional: bool = False,
    ) -> None:
        require_positive(hidden=hidden, layers=layers)
        self.size = 2 * hidden if bidirectional else hidden
        widths = [inputs] + [self.size] * (layers - 1)
        self.forward = [cell(width, hidden) for width in widths]
        self.backward = [cell(width, hidden) for width in widths if bidirectional]
        self.dropout = Dropout(dropout)

    def __call__(self, context: Context, x: Tensor) -> Tensor:
        ops = context.ops
        for depth in range(len(self.forward) - 1):
            states, *backward = self._read(context, x, depth)
            if backward:
                states = ops.concat([states, _reverse(context, backward[0])], 2)
            x = self.dropout(context, states)
        last = [states[:, -1] for states in self._read(context, x, -1)]
        return self.dropout(context, ops.concat(last, 1) if self.backward else last[0])

    def _read(self, context: Context, x: Tensor, depth: int) -> list[Tensor]:
        """Each direction's states, in the order it read them."""
        states = [self.forward[depth](context, x)]
        if self.backward:
            states.append(self.backward[depth](context, _reverse(context, x)))
        return states


def _reverse(context: Context, x: Tensor) -> Tensor:
    return context.ops.take(x, context.ops.constant(np.arange(x.shape[1] - 1, -1, -1)), 1)
