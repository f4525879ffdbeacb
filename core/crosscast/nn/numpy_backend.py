"""The forward-only backend: the float64 reference in tests, and prediction without a framework."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from crosscast.arrays import Arrays, Floats
from crosscast.errors import UserError
from crosscast.nn.layer import Context
from crosscast.nn.network import Batch, Network, Task
from crosscast.nn.ops import Ops, Tensor
from crosscast.train.backend import Backend, Engine, Objective, Source, Trainer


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

    def erf(self, x: Tensor) -> Tensor:
        from scipy.special import erf

        return erf(x)

    def tanh(self, x: Tensor) -> Tensor:
        return np.tanh(x)

    def sigmoid(self, x: Tensor) -> Tensor:
        return 0.5 + 0.5 * np.tanh(0.5 * x)  # cannot overflow, unlike 1 / (1 + exp(-x))

    def relu(self, x: Tensor) -> Tensor:
        return np.maximum(x, 0)


class NumpyEngine(Engine):
    def __init__(self, ops: Ops, network: Network) -> None:
        self.ops = ops
        self.network = network

    def initial_weights(self, seed: int) -> Arrays:
        return self.network.initial_weights(seed)

    def forward(self, weights: Arrays, batch: Batch) -> Floats:
        tensors = {each: self.ops.constant(weights[name]) for name, each in self.network.parameters().items()}
        return self.network(Context(self.ops, tensors), Batch(*map(self.ops.constant, batch)))

    def trainer(self, source: Source, objective: Objective) -> Trainer:
        raise UserError("the numpy backend only predicts. Train with torch or tensorflow.", "backend")


class NumpyBackend(Backend):
    trains = False

    def __init__(self, device: str = "auto", threads: int = 1) -> None:
        if device not in ("auto", "cpu"):
            raise UserError(f'the numpy backend runs on the CPU, not on "{device}".', "device")
        self.device = "cpu"
        self.ops = NumpyOps()

    def engine(self, build: Callable[[], Any], task: Task) -> Engine:
        return NumpyEngine(self.ops, build())
