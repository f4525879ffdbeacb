"""A tensor in a graph that stands in for a NumPy array, so that the core's own formulas write the nodes."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike
from onnx import helper

if TYPE_CHECKING:
    from crosscast_onnx.graph import Graph

END = np.iinfo(np.int64).max

OPERATORS: dict[Any, str] = {
    np.add: "Add",
    np.subtract: "Sub",
    np.multiply: "Mul",
    np.divide: "Div",
    np.matmul: "MatMul",
    np.negative: "Neg",
    np.absolute: "Abs",
    np.exp: "Exp",
    np.log: "Log",
    np.sqrt: "Sqrt",
    np.maximum: "Max",
    np.minimum: "Min",
    np.equal: "Equal",
    np.less: "Less",
    np.greater: "Greater",
    np.isnan: "IsNaN",
    np.invert: "Not",
}


class Value(NDArrayOperatorsMixin):
    def __init__(self, graph: "Graph", name: str, dtype: DTypeLike, shape: Sequence[int]) -> None:
        self.graph, self.name, self.dtype, self.shape = graph, name, np.dtype(dtype), tuple(shape)

    @property
    def element_type(self) -> int:
        return helper.np_dtype_to_tensor_dtype(self.dtype)

    @property
    def T(self) -> "Value":  # noqa: N802
        return self.graph.apply("Transpose", self)

    def astype(self, dtype: DTypeLike) -> "Value":
        wanted = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return self if self.dtype == dtype else self.graph.apply("Cast", self, to=wanted)

    def reshape(self, *shape: int) -> "Value":
        return self.graph.apply("Reshape", self, np.array(shape, np.int64))

    def clip(self, low: float | None, high: float | None) -> Any:
        """NaN stays NaN, which ONNX's own Clip does not promise."""
        above: Any = self if low is None else _where(self < low, low, self)
        return above if high is None else _where(above > high, high, above)

    def __bool__(self) -> bool:
        raise TypeError("it branches on a tensor's value")

    def __iter__(self) -> Iterator["Value"]:
        return (self[index] for index in range(self.shape[0]))

    def __getitem__(self, index: Any) -> "Value":
        parts = list(index) if isinstance(index, tuple) else [index]
        skipped = len(self.shape) - sum(part is not None and part is not ... for part in parts)
        result, axis = self, 0
        for part in parts:
            if part is ...:
                axis += skipped
            elif part is None:
                result, axis = self.graph.apply("Unsqueeze", result, [axis]), axis + 1
            elif isinstance(part, slice):
                if part != slice(None):
                    step = part.step or 1
                    start, stop = (0, END) if step > 0 else (END, -END)
                    bounds = (
                        [start if part.start is None else part.start],
                        [stop if part.stop is None else part.stop],
                    )
                    result = self.graph.apply("Slice", result, *bounds, [axis], [step])
                axis += 1
            else:
                result = self.graph.apply("Gather", result, part, axis=axis)
                axis += len(getattr(part, "shape", ()))
        return result

    def __setitem__(self, mask: "Value", fill: float) -> None:
        widened = mask[(..., *[None] * (len(self.shape) - len(mask.shape)))]
        self.name = _where(widened, fill, self).name

    def __array_ufunc__(
        self, function: Any, method: str, *inputs: Any, axis: int = 0, out: Any = None
    ) -> Any:
        """`out` is ignored, which makes `x += y` a new value as it is on the other backends."""
        if method == "accumulate":  # unrolled, so only along an axis of fixed length
            parts = (self.graph.apply("Gather", self, [at], axis=axis) for at in range(self.shape[axis]))
            return join(list(accumulate(parts, function)), axis)
        if method != "__call__":
            return NotImplemented
        if function in OPERATORS:
            return self.graph.apply(OPERATORS[function], *alike(inputs))
        return self.__array_function__(function, (), inputs, {})

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        return COMPOSED[function](*arguments, **options) if function in COMPOSED else NotImplemented


def alike(inputs: Sequence[Any]) -> list[Value]:
    """ONNX converts nothing by itself. Numbers and arrays take the type of the values beside them."""
    values = [each for each in inputs if isinstance(each, Value)]
    dtype = reduce(np.promote_types, [each.dtype for each in values])
    return [
        each.astype(dtype) if isinstance(each, Value) else values[0].graph.constant(each, dtype)
        for each in inputs
    ]


def join(parts: Sequence[Any], axis: int, dtype: DTypeLike | None = None) -> Any:
    """Parts with no width are left out: runtimes differ on empty tensors."""
    kept = [part for part in parts if part.shape[axis]] or parts[:1]
    kept = [part.astype(dtype or part.dtype) for part in kept]
    if len(kept) == 1:
        return kept[0]
    values = alike(kept)
    return values[0].graph.apply("Concat", *values, axis=axis)


def _where(condition: Any, chosen: Any, other: Any) -> Value:
    return condition.graph.apply("Where", condition, *alike([chosen, other]))


COMPOSED: dict[Any, Callable[..., Any]] = {
    np.where: _where,
    np.log1p: lambda x: np.log(x + 1),
    np.expm1: lambda x: np.exp(x) - 1,
    np.copysign: lambda size, sign: _where(sign < 0, -abs(size), abs(size)),
    np.nan_to_num: lambda x: _where(np.isnan(x), 0, x),
    np.cumsum: lambda x, axis: x.graph.apply("CumSum", x.astype(np.int64) if x.dtype == bool else x, axis),
    np.concatenate: join,
    np.hstack: lambda parts, dtype=None: join(parts, 1, dtype),
    np.column_stack: lambda columns: join([each[:, None] for each in columns], 1),
}
