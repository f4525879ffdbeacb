"""One more forward-only backend: each operation adds nodes to a graph instead of computing."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from crosscast.nn import Ops, Tensor
from crosscast_onnx.functions import join, reduce
from crosscast_onnx.graph import Graph

# Where ONNX's gates (input, output, forget, cell; update, reset, new) stand in the core's order.
LSTM_GATES, GRU_GATES = (0, 3, 1, 2), (1, 0, 2)


class OnnxOps(Ops):
    def __init__(self, graph: Graph) -> None:
        self.graph, self.apply = graph, graph.apply

    def constant(self, values: ArrayLike) -> Tensor:
        return self.graph.constant(values, np.int64 if np.asarray(values).dtype.kind in "iu" else np.float32)

    def rows(self, x: Tensor) -> Tensor:
        return self.graph.positions(x, 0)

    def take(self, x: Tensor, indices: Tensor, axis: int = 0) -> Tensor:
        return self.apply("Gather", x, indices, axis=axis)

    def reshape(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        return x.reshape(*shape)

    def transpose(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        return self.apply("Transpose", x, perm=[axis % len(axes) for axis in axes])

    def concat(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        return join(parts, axis)

    def sum(self, x: Tensor, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Tensor:
        return reduce("ReduceSum", x, axis, keepdims)

    def mean(self, x: Tensor, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Tensor:
        return reduce("ReduceMean", x, axis, keepdims)

    def max(self, x: Tensor, axis: int, keepdims: bool = False) -> Tensor:
        return reduce("ReduceMax", x, axis, keepdims)

    def clip(self, x: Tensor, low: float | None, high: float | None) -> Tensor:
        return x.clip(low, high)

    def abs(self, x: Tensor) -> Tensor:
        return self.apply("Abs", x)

    def sqrt(self, x: Tensor) -> Tensor:
        return self.apply("Sqrt", x)

    def exp(self, x: Tensor) -> Tensor:
        return self.apply("Exp", x)

    def log(self, x: Tensor) -> Tensor:
        return self.apply("Log", x)

    def erf(self, x: Tensor) -> Tensor:
        return self.apply("Erf", x)

    def tanh(self, x: Tensor) -> Tensor:
        return self.apply("Tanh", x)

    def sigmoid(self, x: Tensor) -> Tensor:
        return self.apply("Sigmoid", x)

    def relu(self, x: Tensor) -> Tensor:
        return self.apply("Relu", x)

    def convolve(self, x: Tensor, weight: Tensor, bias: Tensor | None = None, dilation: int = 1) -> Tensor:
        output = self.apply("Conv", self.transpose(x, (0, 2, 1)), weight, bias, dilations=[dilation])
        return self.transpose(output, (0, 2, 1))

    def lstm(self, x: Tensor, input_weight: Tensor, state_weight: Tensor, bias: Tensor) -> Tensor:
        return self._recur("LSTM", LSTM_GATES, x, (input_weight, state_weight, bias, bias * 0.0), None)

    def gru(
        self,
        x: Tensor,
        input_weight: Tensor,
        state_weight: Tensor,
        input_bias: Tensor,
        state_bias: Tensor,
        state: Tensor | None = None,
    ) -> Tensor:
        weights = input_weight, state_weight, input_bias, state_bias
        return self._recur("GRU", GRU_GATES, x, weights, state, linear_before_reset=1)

    def _recur(
        self,
        operator: str,
        gates: Sequence[int],
        x: Tensor,
        weights: Sequence[Tensor],
        state: Tensor | None,
        **attributes: Any,
    ) -> Tensor:
        """ONNX wants time first, an axis for the direction, and both biases end to end."""
        size = weights[1].shape[1]
        order = np.arange(len(gates) * size).reshape(-1, size)[list(gates)].ravel()
        inputs, states, *biases = (each[order][None] for each in weights)
        start = None if state is None else state[None]
        arguments = self.transpose(x, (1, 0, 2)), inputs, states, join(biases, 1), None, start
        return self.transpose(
            self.apply(operator, *arguments, hidden_size=size, **attributes)[:, 0], (1, 0, 2)
        )
