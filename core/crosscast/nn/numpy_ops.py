"""The operations in NumPy: the float64 reference in tests, and all that prediction needs."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from crosscast.nn.ops import Ops, Tensor


class NumpyOps(Ops):
    def __init__(self, precision: DTypeLike = np.float64) -> None:
        self.precision = precision

    def constant(self, values: ArrayLike) -> Tensor:
        array = np.asarray(values)
        return array if array.dtype.kind in "iu" else array.astype(self.precision, copy=False)

    def take(self, x: Tensor, indices: Tensor, axis: int = 0) -> Tensor:
        return np.take(x, indices, axis)

    def reshape(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        return np.reshape(x, shape)

    def transpose(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        return np.transpose(x, axes)

    def concat(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        return np.concatenate(parts, axis)

    def sum(self, x: Tensor, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Tensor:
        return x.sum(tuple(axis) if isinstance(axis, Sequence) else axis, keepdims=keepdims)

    def mean(self, x: Tensor, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Tensor:
        return x.mean(tuple(axis) if isinstance(axis, Sequence) else axis, keepdims=keepdims)

    def max(self, x: Tensor, axis: int, keepdims: bool = False) -> Tensor:
        return x.max(axis, keepdims=keepdims)

    def clip(self, x: Tensor, low: float | None, high: float | None) -> Tensor:
        return np.clip(x, low, high)

    def abs(self, x: Tensor) -> Tensor:
        return np.abs(x)

    def sqrt(self, x: Tensor) -> Tensor:
        return np.sqrt(x)

    def exp(self, x: Tensor) -> Tensor:
        return np.exp(x)

    def log(self, x: Tensor) -> Tensor:
        return np.log(x)

    def log1p(self, x: Tensor) -> Tensor:
        return np.log1p(x)

    def erf(self, x: Tensor) -> Tensor:
        from scipy.special import erf

        return erf(x)

    def tanh(self, x: Tensor) -> Tensor:
        return np.tanh(x)

    def sigmoid(self, x: Tensor) -> Tensor:
        return 0.5 + 0.5 * np.tanh(0.5 * x)  # cannot overflow, unlike 1 / (1 + exp(-x))

    def relu(self, x: Tensor) -> Tensor:
        return np.maximum(x, 0)
