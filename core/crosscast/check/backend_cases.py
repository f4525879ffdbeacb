"""Every operation, with inputs, joined into one network so that a backend is checked as it really runs."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from crosscast.nn.layer import Context, Parameter
from crosscast.nn.network import Batch, Network
from crosscast.nn.ops import Ops, Tensor


class Case(NamedTuple):
    function: Callable[..., Tensor]
    """Of the operations and the inputs."""
    shapes: Sequence[tuple[int, ...]]


def _method(name: str, *shapes: tuple[int, ...], **options: object) -> Case:
    return Case(lambda ops, *inputs: getattr(ops, name)(*inputs, **options), shapes)


def _take(ops: Ops, x: Tensor) -> Tensor:
    table = ops.constant(np.array([3, 1, 0, 2], np.int32))
    indices = ops.take(table, ops.constant([1, 2])[:, None] + ops.constant([0, 1, 1]) - 1)
    return ops.take(x, indices, 1)


def _no_channels(ops: Ops, x: Tensor) -> Tensor:
    empty = ops.take(ops.constant(np.zeros((5, 0))), ops.constant([[0, 4, 1], [2, 2, 3]]))
    return ops.concat([empty, x, x[..., :0] * 2.0], 2)


_CUBE, _GRU = (2, 3, 4), [(12, 2), (12, 4), (12,), (12,)]

CASES: dict[str, Case] = {
    "arithmetic": Case(lambda _, x, y: -x * y + 2.0 - y / (3.0 + x) - 0.5 * x, [_CUBE, (3, 1)]),
    "matrix product": Case(lambda _, x, y, z: x @ y @ z, [_CUBE, (4, 2), (2, 2, 3)]),
    "index": Case(lambda _, x: x[..., 1::2][:, None, -1] + x[0, :1, :2], [_CUBE]),
    "constant": Case(lambda ops, x: x * ops.constant([True, False, True]) + ops.constant(0.25), [(2, 3)]),
    "take": Case(_take, [(2, 4, 2)]),
    "no channels": Case(_no_channels, [_CUBE]),
    "reshape": _method("reshape", _CUBE, shape=(-1, 2, 3)),
    "transpose": _method("transpose", _CUBE, axes=(2, 0, 1)),
    "concat": Case(lambda ops, *parts: ops.concat(parts, 1), [_CUBE, (2, 1, 4)]),
    "stack": Case(lambda ops, *parts: ops.stack(parts, 1), [(2, 3), (2, 3)]),
    "split": Case(lambda ops, x: ops.concat(ops.split(x, (1, 3))[::-1], 2), [_CUBE]),
    "sum": Case(lambda ops, x: ops.sum(x, (-3, -1), True) * ops.sum(x, 0) + ops.sum(x), [_CUBE]),
    "mean": Case(lambda ops, x: ops.mean(x, (0, 2), True) * ops.mean(x, 0) + ops.mean(x), [_CUBE]),
    "max": Case(lambda ops, x: ops.max(x, 1, keepdims=True) + ops.max(x, 0), [_CUBE]),
    "tied max": Case(lambda ops, x: ops.max(ops.stack([x, x * 0.0, x], 1), 1), [(6,)]),
    "clip": Case(
        lambda ops, x: ops.clip(x, -0.3, 0.4) + ops.clip(x, None, 0) * ops.clip(x, -0.5, None), [_CUBE]
    ),
    "sqrt": Case(lambda ops, x: ops.sqrt(x + 1.5), [(6,)]),
    "log": Case(lambda ops, x: ops.log(x + 1.5), [(6,)]),
    **{
        name: _method(name, (2, 4))
        for name in ("abs", "exp", "erf", "tanh", "sigmoid", "relu", "gelu", "softmax")
    },
    "softplus": Case(lambda ops, x: ops.softplus(3.0 * x) + ops.softplus(200.0 * x) / 200.0, [(8,)]),
    "softplus, far below 0": Case(lambda ops, x: ops.log(ops.softplus(5.0 * x - 25.0)) / 25.0, [(6,)]),
    "log1p": Case(lambda ops, x: ops.log1p(0.9 * x) + ops.log1p(1e3 * x * x) / 7.0, [(8,)]),
    "log1p, near 0": Case(lambda ops, x: 1e7 * ops.log1p(1e-7 * x), [(6,)]),
    "lgamma": Case(lambda ops, x: ops.lgamma(x + 1.1) + ops.lgamma(500.0 * x + 510.0) / 5e3, [(8,)]),
    "blend": Case(
        lambda ops, x, y, share: ops.blend(ops.blend(x, y, share), y, 0.1), [(2, 3), (2, 3), (2, 1)]
    ),
    "linear": _method("linear", _CUBE, (3, 4), (3,)),
    "linear without bias": _method("linear", (2, 4), (3, 4)),
    "normalize": _method("normalize", _CUBE, (4,), (4,), epsilon=0.01),
    "convolve": _method("convolve", (2, 7, 2), (3, 2, 3), (3,)),
    "convolve, dilated": _method("convolve", (2, 7, 2), (3, 2, 3), dilation=2),
    "convolve, width 1": _method("convolve", _CUBE, (2, 4, 1), (2,)),
    "convolve, one channel": _method("convolve", (2, 14, 1), (1, 1, 5), (1,)),
    "attend": _method("attend", (2, 2, 3, 4), (2, 2, 2, 4), (2, 2, 2, 4)),
    "lstm": _method("lstm", (3, 4, 2), (12, 2), (12, 3), (12,)),
    "lstm, one row and step": _method("lstm", (1, 1, 1), (8, 1), (8, 2), (8,)),
    "gru": _method("gru", (2, 3, 2), *_GRU),
    "gru from a state": _method("gru", (3, 1, 2), *_GRU, (3, 4)),
}


class Showcase(Network):
    """The cases' inputs are its parameters, and their results, end to end, are every row's forecast."""

    def __init__(self, cases: Mapping[str, Case]) -> None:
        self.functions = {name: case.function for name, case in cases.items()}
        self.inputs = {name: [Parameter(shape, 1.0) for shape in case.shapes] for name, case in cases.items()}

    def __call__(self, context: Context, batch: Batch) -> Tensor:
        parts = []
        for name, function in self.functions.items():
            result = function(context.ops, *(context[each] for each in self.inputs[name]))
            parts.append(context.ops.reshape(result, (math.prod(result.shape),)))
        return context.ops.concat(parts, 0)[:, None, None] + 0.0 * batch.history[:, :1, :, None]
