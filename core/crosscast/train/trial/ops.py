"""The shape of each operation's result, and a refusal of inputs that a backend would not take."""

import math
from collections.abc import Sequence
from operator import index
from typing import NoReturn

import numpy as np
from numpy.typing import ArrayLike

from crosscast.nn.ops import Ops, Tensor
from crosscast.train.trial.tensor import UNKNOWN_LENGTH, BatchLength, MisuseError, PortableTensor, as_tensor


class ShapeOps(Ops):
    def constant(self, values: ArrayLike) -> Tensor:
        if isinstance(values, BatchLength):
            raise MisuseError(UNKNOWN_LENGTH)
        return PortableTensor(np.shape(values))

    def host(self, x: Tensor) -> NoReturn:
        raise MisuseError("`ops.host` is not for networks, since a traced tensor has no values to copy.")

    def rows(self, x: Tensor) -> Tensor:
        return PortableTensor(as_tensor(x).sizes[:1])

    def take(self, x: Tensor, indices: Tensor, axis: int = 0) -> Tensor:
        axis = _axis("take", x, axis)
        return PortableTensor((*x.sizes[:axis], *as_tensor(indices).sizes, *x.sizes[axis + 1 :]))

    def reshape(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        total, wanted = math.prod(as_tensor(x).sizes), tuple(map(index, shape))
        known = math.prod(size for size in wanted if size != -1)
        sizes = [total // max(known, 1) if size == -1 else size for size in wanted]
        if wanted.count(-1) > 1 or math.prod(sizes) != total:
            hint = "" if -1 in wanted else " Write the batch axis as -1."
            raise MisuseError(f"`ops.reshape` cannot make {{}} into {{}}.{hint}", x, wanted)
        return PortableTensor(sizes)

    def transpose(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        listed = [axes] if isinstance(axes, int) else list(axes)
        if sorted(_axis("transpose", x, axis) for axis in listed) != list(range(x.ndim)):
            raise MisuseError(f"`ops.transpose` takes every axis of {{}} once, but was given {axes}.", x)
        return PortableTensor([x.sizes[axis] for axis in listed])

    def concat(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        first, *others = map(as_tensor, parts)
        axis = _axis("concat", first, axis)
        before, after = first.sizes[:axis], first.sizes[axis + 1 :]
        for each in others:
            if (each.ndim, each.sizes[:axis], each.sizes[axis + 1 :]) != (first.ndim, before, after):
                raise MisuseError(
                    f"{{}} and {{}} are joined on axis {axis}, but differ on another.", first, each
                )
        return PortableTensor((*before, sum(each.sizes[axis] for each in parts), *after))

    def split(self, x: Tensor, sizes: Sequence[int]) -> Sequence[Tensor]:
        _require_input("`ops.split`", x, f"..., sum(sizes)={sum(sizes)}", sum(sizes))
        return super().split(x, sizes)

    def sum(self, x: Tensor, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Tensor:
        return _reduced("sum", x, axis, keepdims)

    def mean(self, x: Tensor, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Tensor:
        return _reduced("mean", x, axis, keepdims)

    def max(self, x: Tensor, axis: int, keepdims: bool = False) -> Tensor:
        return _reduced("max", x, axis, keepdims)

    def clip(self, x: Tensor, low: float | None, high: float | None) -> Tensor:
        return self.abs(x)

    def abs(self, x: Tensor) -> Tensor:
        return PortableTensor(as_tensor(x).sizes)

    sqrt = exp = log = erf = tanh = sigmoid = relu = abs

    def linear(self, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        outputs, inputs = as_tensor(weight).sizes
        _require_input(_owner("linear", weight), x, f"..., inputs={inputs}", inputs)
        product = PortableTensor((*x.sizes[:-1], outputs))
        return product if bias is None else product + bias

    def normalize(self, x: Tensor, scale: Tensor, shift: Tensor, epsilon: float) -> Tensor:
        size = as_tensor(scale).sizes[-1]
        _require_input(_owner("normalize", scale), x, f"..., size={size}", size)
        return x + shift

    def convolve(self, x: Tensor, weight: Tensor, bias: Tensor | None = None, dilation: int = 1) -> Tensor:
        rows, steps = _sequence("convolve", x, weight)
        reach = dilation * (weight.sizes[2] - 1)
        if steps <= reach:
            raise MisuseError(f"`ops.convolve` spans {reach + 1} steps, more than {{}} has.", x)
        return PortableTensor((rows, steps - reach, weight.sizes[0]))

    def lstm(self, x: Tensor, input_weight: Tensor, state_weight: Tensor, bias: Tensor) -> Tensor:
        return PortableTensor((*_sequence("lstm", x, input_weight), as_tensor(state_weight).sizes[1]))

    def gru(
        self,
        x: Tensor,
        input_weight: Tensor,
        state_weight: Tensor,
        input_bias: Tensor,
        state_bias: Tensor,
        state: Tensor | None = None,
    ) -> Tensor:
        (rows, steps), hidden = _sequence("gru", x, input_weight), as_tensor(state_weight).sizes[1]
        if state is not None and as_tensor(state).sizes != (rows, hidden):
            owner = _owner("gru", input_weight)
            raise MisuseError(f"{owner} takes a state of {{}}, but was given {{}}.", (rows, hidden), state)
        return PortableTensor((rows, steps, hidden))


def _axis(operation: str, x: Tensor, axis: int) -> int:
    if not -as_tensor(x).ndim <= axis < x.ndim:
        raise MisuseError(f"`ops.{operation}` was given axis {axis}, which {{}} does not have.", x)
    return axis % x.ndim


def _reduced(operation: str, x: Tensor, axis: int | Sequence[int] | None, keepdims: bool) -> Tensor:
    every = range(as_tensor(x).ndim)
    given = every if axis is None else axis if isinstance(axis, Sequence) else [axis]
    axes = {_axis(operation, x, each) for each in given}
    return PortableTensor([1 if at in axes else x.sizes[at] for at in every if keepdims or at not in axes])


def _owner(operation: str, weight: PortableTensor) -> str:
    layer = weight.label.rpartition(".")[0]
    return f"the layer `{layer}`" if layer else f"`ops.{operation}`"


def _require_input(owner: str, x: Tensor, wanted: str, width: int, axes: int | None = None) -> None:
    if as_tensor(x).sizes[-1:] != (width,) or axes not in (None, x.ndim):
        raise MisuseError(f"{owner} takes [{wanted}], but was given {{}}.", x)


def _sequence(operation: str, x: Tensor, weight: Tensor) -> tuple[int, int]:
    """The rows and steps of an input that suits a weight of [outputs, inputs, ...]."""
    inputs = as_tensor(weight).sizes[1]
    _require_input(_owner(operation, weight), x, f"batch, time, inputs={inputs}", inputs, axes=3)
    return x.sizes[0], x.sizes[1]
