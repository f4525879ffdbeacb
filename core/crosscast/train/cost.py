"""How much arithmetic a network does. Backends choose how to run it from this, never from a clock."""

from typing import NamedTuple

import numpy as np

from crosscast.nn.layer import Context
from crosscast.nn.network import Network, Task
from crosscast.nn.numpy_ops import NumpyOps
from crosscast.nn.ops import Tensor
from crosscast.train.computation import BLANK_ROWS, blank_batch


class Cost(NamedTuple):
    products: int
    """The multiply-adds of its weights, in a forward pass of one window."""
    kernels: frozenset[str]
    """Which of the operations `lstm`, `gru`, `convolve` and `attend` it uses."""
    calls: int = 1
    """The matrix products among which those are divided. Each step of a recurrence is one."""

    @property
    def recurrent(self) -> bool:
        return bool(self.kernels & {"lstm", "gru"})


def count_cost(network: Network, task: Task) -> Cost:
    ops = _Counter()
    tensors = {each: np.broadcast_to(1.0, each.shape) for each in network.parameters().values()}
    with np.errstate(all="ignore"):  # only the shapes matter
        network(Context(ops, tensors), blank_batch(task))
    return Cost(max(ops.products // (BLANK_ROWS * task.series), 1), ops.kernels, max(ops.calls, 1))


class _Counter(NumpyOps):
    products = calls = 0
    kernels: frozenset[str] = frozenset()

    def erf(self, x: Tensor) -> Tensor:
        return x  # spares importing SciPy

    def linear(self, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        self.products += x.size * len(weight)
        self.calls += 1
        return np.ones((*x.shape[:-1], len(weight)))

    def convolve(self, x: Tensor, weight: Tensor, bias: Tensor | None = None, dilation: int = 1) -> Tensor:
        self.kernels |= {"convolve"}
        return super().convolve(x, weight, bias, dilation)

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        self.kernels |= {"attend"}
        return np.ones((*query.shape[:3], value.shape[3]))

    def lstm(self, x: Tensor, input_weight: Tensor, state_weight: Tensor, bias: Tensor) -> Tensor:
        return self._recur("lstm", x, input_weight, state_weight)

    def gru(self, x: Tensor, input_weight: Tensor, state_weight: Tensor, *_: Tensor, **__: Tensor) -> Tensor:
        return self._recur("gru", x, input_weight, state_weight)

    def _recur(self, kind: str, x: Tensor, input_weight: Tensor, state_weight: Tensor) -> Tensor:
        self.kernels |= {kind}
        self.products += x.shape[0] * x.shape[1] * (input_weight.size + state_weight.size)
        self.calls += x.shape[1]
        return np.ones((*x.shape[:2], state_weight.shape[1]))
