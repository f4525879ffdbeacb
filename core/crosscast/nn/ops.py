"""The tensor operations that a backend supplies, and the reference form of each composite."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from crosscast.errors import UserError

type Tensor = Any
"""A backend's own tensor. Portable code may use + - * / @, unary minus, slices with a positive step, `...`
and None in an index, and `shape` for every axis but the batch's, which is written -1 in a reshape."""


class Ops(ABC):
    """A backend implements the abstract primitives, and may override a composite with a fused kernel."""

    @abstractmethod
    def constant(self, values: ArrayLike) -> Tensor:
        """Host values on the device: floats and booleans in the working precision, integers as indices."""

    @abstractmethod
    def take(self, x: Tensor, indices: Tensor, axis: int = 0) -> Tensor:
        """`numpy.take`, for non-negative indices of any rank."""

    @abstractmethod
    def reshape(self, x: Tensor, shape: Sequence[int]) -> Tensor: ...

    @abstractmethod
    def transpose(self, x: Tensor, axes: Sequence[int]) -> Tensor: ...

    @abstractmethod
    def concat(self, parts: Sequence[Tensor], axis: int) -> Tensor: ...

    @abstractmethod
    def sum(self, x: Tensor, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Tensor: ...

    @abstractmethod
    def mean(self, x: Tensor, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Tensor: ...

    @abstractmethod
    def max(self, x: Tensor, axis: int, keepdims: bool = False) -> Tensor:
        """Tied maxima share the gradient equally."""

    @abstractmethod
    def clip(self, x: Tensor, low: float | None, high: float | None) -> Tensor: ...

    @abstractmethod
    def abs(self, x: Tensor) -> Tensor: ...

    @abstractmethod
    def sqrt(self, x: Tensor) -> Tensor: ...

    @abstractmethod
    def exp(self, x: Tensor) -> Tensor: ...

    @abstractmethod
    def log(self, x: Tensor) -> Tensor: ...

    @abstractmethod
    def erf(self, x: Tensor) -> Tensor: ...

    @abstractmethod
    def tanh(self, x: Tensor) -> Tensor: ...

    @abstractmethod
    def sigmoid(self, x: Tensor) -> Tensor: ...

    @abstractmethod
    def relu(self, x: Tensor) -> Tensor: ...

    def host(self, x: Tensor) -> NDArray[Any]:
        """A NumPy copy. Not for use in a network."""
        return np.array(x)

    def rows(self, x: Tensor) -> Tensor:
        """The indices of the first axis. A backend overrides this if it traces with that length unknown."""
        return self.constant(np.arange(x.shape[0]))

    def differentiate(
        self, function: Callable[[Sequence[Tensor]], tuple[Tensor, Any]], inputs: Sequence[Tensor]
    ) -> tuple[tuple[Tensor, Any], Sequence[Tensor]]:
        """`function(inputs)`, and the gradient of the sum of its first result; zeros for an unused input."""
        raise NotImplementedError(f"{type(self).__name__} computes no gradients")

    def bfloat16(self) -> AbstractContextManager[object]:
        """Inside, `linear`, `convolve`, `attend`, `lstm` and `gru` may multiply in bfloat16.

        They still take and return float32. A backend that cannot do this leaves the refusal in place.
        """
        raise UserError("this backend trains in float32 only.", "training.precision")

    def split(self, x: Tensor, sizes: Sequence[int]) -> Sequence[Tensor]:
        """Consecutive parts that make up the last axis."""
        return [x[..., stop - size : stop] for size, stop in zip(sizes, accumulate(sizes), strict=True)]

    def blend(self, start: Tensor, end: Tensor, share: Tensor | float) -> Tensor:
        """That share of the way from start to end."""
        return start + share * (end - start)

    def adam(
        self,
        parameters: Tensor,
        gradient: Tensor,
        moments: tuple[Tensor, Tensor],
        betas: tuple[float, float],
        size: Tensor,
        epsilon: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The next parameters and both moments, which a fused kernel may write over the old ones.

        They are [..., length]. Size and epsilon are [..., 1], and already hold the bias corrections.
        """
        momentum = self.blend(moments[0], gradient, 1 - betas[0])
        squares = self.blend(moments[1], gradient * gradient, 1 - betas[1])
        return parameters - size * momentum / (self.sqrt(squares) + epsilon), momentum, squares

    def stack(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        """Join along a new, non-negative axis."""
        return self.concat([part[(slice(None),) * axis + (None,)] for part in parts], axis)

    def gelu(self, x: Tensor) -> Tensor:
        """The exact form, not the tanh approximation."""
        return 0.5 * x * (1.0 + self.erf(x / math.sqrt(2.0)))

    def softplus(self, x: Tensor) -> Tensor:
        """log(1 + exp(x)), which is positive and never overflows."""
        size = self.abs(x)  # not relu, whose slope at 0 would be wrong here
        return 0.5 * (x + size) + self.log1p(self.exp(-size))

    def log1p(self, x: Tensor) -> Tensor:
        """log(1 + x), exact also where x is tiny."""
        near = self.clip(x, -0.01, 0.01)
        series = near * (1.0 - near * (1 / 2 - near * (1 / 3 - near * (1 / 4 - near / 5.0))))
        return series + self.log(1.0 + (x - near) / (1.0 + near))

    def lgamma(self, x: Tensor) -> Tensor:
        """The logarithm of the gamma function, for positive x."""
        far = x + 6.0  # where Stirling's series is exact in float32
        inverse = 1.0 / far
        series = inverse * (1 / 12 - inverse * inverse * (1 / 360 - inverse * inverse / 1260.0))
        stirling = (far - 0.5) * self.log(far) - far + 0.5 * math.log(2 * math.pi) + series
        return stirling - sum(self.log(x + float(shift)) for shift in range(6))

    def softmax(self, x: Tensor) -> Tensor:
        """Over the last axis."""
        raised = self.exp(x - self.max(x, -1, keepdims=True))
        return raised / self.sum(raised, -1, keepdims=True)

    def linear(self, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        """[..., inputs] to [..., outputs], with weight [outputs, inputs]."""
        product = x @ self.transpose(weight, (1, 0))
        return product if bias is None else product + bias

    def normalize(self, x: Tensor, scale: Tensor, shift: Tensor, epsilon: float) -> Tensor:
        """Layer normalisation over the last axis, with the biased variance."""
        centered = x - self.mean(x, -1, keepdims=True)
        variance = self.mean(centered * centered, -1, keepdims=True)
        return centered / self.sqrt(variance + epsilon) * scale + shift

    def convolve(self, x: Tensor, weight: Tensor, bias: Tensor | None = None, dilation: int = 1) -> Tensor:
        """Unpadded cross-correlation of [batch, time, inputs] with weight [outputs, inputs, width]."""
        width = weight.shape[2]
        length = x.shape[1] - dilation * (width - 1)
        taps = self.stack([x[:, tap * dilation : tap * dilation + length] for tap in range(width)], 3)
        size = x.shape[2] * width
        return self.linear(self.reshape(taps, (-1, length, size)), self.reshape(weight, (-1, size)), bias)

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """Scaled dot-product attention on [batch, heads, time, width]."""
        scores = (query / math.sqrt(query.shape[3])) @ self.transpose(key, (0, 1, 3, 2))
        return self.softmax(scores) @ value

    def lstm(self, x: Tensor, input_weight: Tensor, state_weight: Tensor, bias: Tensor) -> Tensor:
        """[batch, time, inputs] to [batch, time, hidden], from a zero state.

        The weights are [4 * hidden, inputs] and [4 * hidden, hidden], with gates in the order input, forget,
        cell, output. There is one bias: training two, as torch does, would double its step.
        """
        size = state_weight.shape[1]
        driven = self.linear(x, input_weight, bias)
        state = cell = driven[:, 0, :size] * 0.0
        states = []
        for step in range(x.shape[1]):
            gates = driven[:, step] + self.linear(state, state_weight)
            input_gate, forget_gate, cell_gate, output_gate = (
                gates[:, gate * size : (gate + 1) * size] for gate in range(4)
            )
            cell = self.sigmoid(forget_gate) * cell + self.sigmoid(input_gate) * self.tanh(cell_gate)
            state = self.sigmoid(output_gate) * self.tanh(cell)
            states.append(state)
        return self.stack(states, 1)

    def gru(
        self,
        x: Tensor,
        input_weight: Tensor,
        state_weight: Tensor,
        input_bias: Tensor,
        state_bias: Tensor,
        state: Tensor | None = None,
    ) -> Tensor:
        """[batch, time, inputs] to [batch, time, hidden]. Gates are reset, update, new, as in cuDNN."""
        size = state_weight.shape[1]
        driven = self.linear(x, input_weight, input_bias)
        state = driven[:, 0, :size] * 0.0 if state is None else state
        states = []
        # Split, not indexed: the gradient of every index would be as large as the whole sequence.
        parts = self.split(self.reshape(driven, (-1, x.shape[1] * 3 * size)), (2 * size, size) * x.shape[1])
        for given_gates, given_candidate in zip(parts[::2], parts[1::2], strict=True):
            gates, candidate = self.split(self.linear(state, state_weight, state_bias), (2 * size, size))
            reset, update = self.split(self.sigmoid(given_gates + gates), (size, size))
            candidate = self.tanh(given_candidate + reset * candidate)
            state = candidate + update * (state - candidate)
            states.append(state)
        return self.stack(states, 1)
