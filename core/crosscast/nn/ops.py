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

FOR_TRAINERS = ("host", "rows", "differentiate", "bfloat16", "adam")
"""The methods of `Ops` that the training step needs, and that a network or a loss has no use for."""


class Ops(ABC):
    """The operations on tensors, which a network finds in `context.ops`.

    A backend implements the abstract primitives, and may override a composite with a fused kernel.
    """

    @abstractmethod
    def constant(self, values: ArrayLike) -> Tensor:
        """A number, list or NumPy array [...] as a tensor of the same shape.

        Floats and booleans take the working precision. Integers become indices, of at least 32 bits.
        """

    @abstractmethod
    def take(self, x: Tensor, indices: Tensor, axis: int = 0) -> Tensor:
        """`numpy.take`: on axis 0, [size, ...] to [*indices.shape, ...].

        The indices are a tensor of any rank, such as `constant` makes, and none is negative.
        """

    @abstractmethod
    def reshape(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        """[...] to [*shape], with the values in order. One size may be -1, and the batch axis must be."""

    @abstractmethod
    def transpose(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        """Reorders all axes. With (0, 2, 1), [batch, time, channels] to [batch, channels, time]."""

    @abstractmethod
    def concat(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        """Joins along an axis. On the last, [..., first] and [..., second] to [..., first + second]."""

    @abstractmethod
    def sum(self, x: Tensor, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Tensor:
        """Sums some axes, or all. On the last, [..., size] to [...], or [..., 1] with `keepdims`."""

    @abstractmethod
    def mean(self, x: Tensor, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Tensor:
        """Averages some axes, or all. On the last, [..., size] to [...], or [..., 1] with `keepdims`."""

    @abstractmethod
    def max(self, x: Tensor, axis: int, keepdims: bool = False) -> Tensor:
        """The maximum over one axis. On the last, [..., size] to [...], or [..., 1] with `keepdims`.

        Tied maxima share the gradient equally.
        """

    @abstractmethod
    def clip(self, x: Tensor, low: float | None, high: float | None) -> Tensor:
        """[...] to the same shape, limited to a range. None leaves that end open."""

    @abstractmethod
    def abs(self, x: Tensor) -> Tensor:
        """[...] to the same shape: the absolute value."""

    @abstractmethod
    def sqrt(self, x: Tensor) -> Tensor:
        """[...] to the same shape: the square root."""

    @abstractmethod
    def exp(self, x: Tensor) -> Tensor:
        """[...] to the same shape: the exponential."""

    @abstractmethod
    def log(self, x: Tensor) -> Tensor:
        """[...] to the same shape: the natural logarithm."""

    @abstractmethod
    def erf(self, x: Tensor) -> Tensor:
        """[...] to the same shape: the error function."""

    @abstractmethod
    def tanh(self, x: Tensor) -> Tensor:
        """[...] to the same shape: the hyperbolic tangent."""

    @abstractmethod
    def sigmoid(self, x: Tensor) -> Tensor:
        """[...] to the same shape: 1 / (1 + exp(-x))."""

    @abstractmethod
    def relu(self, x: Tensor) -> Tensor:
        """[...] to the same shape: max(x, 0)."""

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
        """[..., sum(sizes)] to consecutive parts, [..., size] for each size."""
        return [x[..., stop - size : stop] for size, stop in zip(sizes, accumulate(sizes), strict=True)]

    def blend(self, start: Tensor, end: Tensor, share: Tensor | float) -> Tensor:
        """That share of the way from start to end, all [...] or broadcast to it.

        A share of 0s and 1s chooses between finite values, as `numpy.where` would.
        """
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
        """Joins along a new, non-negative axis. On axis 1, each [batch, ...] to [batch, parts, ...]."""
        return self.concat([part[(slice(None),) * axis + (None,)] for part in parts], axis)

    def gelu(self, x: Tensor) -> Tensor:
        """[...] to the same shape: the exact GELU, not the tanh approximation."""
        return 0.5 * x * (1.0 + self.erf(x / math.sqrt(2.0)))

    def softplus(self, x: Tensor) -> Tensor:
        """[...] to the same shape: log(1 + exp(x)), which never overflows."""
        # With `abs`, the small slope at a negative x would be the difference of two halves, and round to 0.
        positive = self.relu(x)
        return positive + self.log1p(self.exp(x - positive - positive))

    def log1p(self, x: Tensor) -> Tensor:
        """[...] to the same shape: log(1 + x), exact also where x is tiny."""
        near = self.clip(x, -0.25, 0.25)
        ratio = near / (2.0 + near)
        square = ratio * ratio
        series = ratio * (2.0 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7 + square * (2 / 9)))))
        return series + self.log((1.0 + x) / (1.0 + near))

    def lgamma(self, x: Tensor) -> Tensor:
        """[...] to the same shape: the logarithm of the gamma function, for positive x."""
        far = x + 6.0  # where Stirling's series is exact in float32
        inverse = 1.0 / far
        series = inverse * (1 / 12 - inverse * inverse * (1 / 360 - inverse * inverse / 1260.0))
        # The way back from there, in ratios: their logarithms are small, so little is lost as they cancel.
        back = sum(self.log((x + float(shift)) * inverse) for shift in range(6))
        return (x - 0.5) * self.log(far) - (far + back) + (0.5 * math.log(2 * math.pi) + series)

    def softmax(self, x: Tensor) -> Tensor:
        """[..., size] to the same shape, with shares that sum to 1 over the last axis."""
        raised = self.exp(x - self.max(x, -1, keepdims=True))
        return raised / self.sum(raised, -1, keepdims=True)

    def linear(self, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        """[..., inputs] to [..., outputs], with weight [outputs, inputs]."""
        product = x @ self.transpose(weight, (1, 0))
        return product if bias is None else product + bias

    def normalize(self, x: Tensor, scale: Tensor, shift: Tensor, epsilon: float) -> Tensor:
        """Layer normalisation of [..., size] to the same shape, with scale and shift [size].

        The variance is the biased one.
        """
        centered = x - self.mean(x, -1, keepdims=True)
        variance = self.mean(centered * centered, -1, keepdims=True)
        return centered / self.sqrt(variance + epsilon) * scale + shift

    def convolve(self, x: Tensor, weight: Tensor, bias: Tensor | None = None, dilation: int = 1) -> Tensor:
        """[batch, time, inputs] to [batch, time - dilation * (width - 1), outputs].

        It is an unpadded cross-correlation with weight [outputs, inputs, width].
        """
        width = weight.shape[2]
        length = x.shape[1] - dilation * (width - 1)
        taps = self.stack([x[:, tap * dilation : tap * dilation + length] for tap in range(width)], 3)
        size = x.shape[2] * width
        return self.linear(self.reshape(taps, (-1, length, size)), self.reshape(weight, (-1, size)), bias)

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """Scaled dot-product attention, from query [batch, heads, time, width] to the same shape.

        Key and value are [batch, heads, sources, width].
        """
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
        """[batch, time, inputs] to [batch, time, hidden], from `state` [batch, hidden] or from zero.

        The weights are [3 * hidden, inputs] and [3 * hidden, hidden], with gates in the order reset, update,
        new, as in cuDNN.
        """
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


OPERATIONS = tuple(name for name in vars(Ops) if not name.startswith("_") and name not in FOR_TRAINERS)
"""What a model's author may call on `context.ops`."""
