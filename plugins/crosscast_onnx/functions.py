"""NumPy's functions as ONNX nodes, with NumPy's types and its treatment of NaN.

ONNX's own Max, Min and Clip promise nothing about NaN, so they are composed from comparisons.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from crosscast.nn import Tensor

Axes = int | Sequence[int] | None


def is_traced(x: Any) -> bool:
    return hasattr(x, "graph")


def graph_of(inputs: Sequence[Any]) -> Any:
    return next(filter(is_traced, inputs)).graph


def common_type(inputs: Sequence[Any]) -> np.dtype[Any]:
    """As in NumPy, except that an array, like a number, does not widen a traced float32."""
    traced = [each.dtype for each in inputs if is_traced(each)]
    others = [np.asarray(each).dtype for each in inputs if not is_traced(each)]
    return np.result_type(*traced, *(each.type(0).item() if traced else each for each in others))


def alike(graph: Any, inputs: Sequence[Any], dtype: DTypeLike | None = None) -> list[Tensor]:
    """All as values of one type, since ONNX converts nothing by itself."""
    dtype = common_type(inputs) if dtype is None else dtype
    return [each.astype(dtype) if is_traced(each) else graph.constant(each, dtype) for each in inputs]


def call_ufunc(function: np.ufunc, inputs: Sequence[Any]) -> Tensor:
    dtype = common_type(inputs)
    if function in LOGICAL:
        dtype = np.dtype(bool)
    elif dtype.kind != "f" and function.resolve_dtypes((dtype,) * function.nin + (None,))[0].kind == "f":
        dtype = np.dtype(np.float64)
    elif dtype.kind == "b" and function not in ON_FLAGS:
        dtype = np.dtype(np.int64)
    graph, rule = graph_of(inputs), (ON_FLAGS if dtype.kind == "b" else UFUNCS)[function]
    values = alike(graph, inputs, dtype)
    return graph.apply(rule, *values) if isinstance(rule, str) else rule(*values)


def where(condition: Any, chosen: Any, other: Any) -> Tensor:
    graph = graph_of([condition, chosen, other])
    (condition,), (chosen, other) = alike(graph, [condition], bool), alike(graph, [chosen, other])
    if chosen.dtype == bool:  # which onnxruntime's Where does not take
        return (condition & chosen) | (~condition & other)
    return graph.apply("Where", condition, chosen, other)


def clip(x: Any, min: Any = None, max: Any = None) -> Tensor:
    above = x if min is None else np.maximum(x, min)
    return above if max is None else np.minimum(above, max)


def join(parts: Sequence[Any], axis: int = 0, dtype: DTypeLike | None = None) -> Tensor:
    """Parts with no width are left out: runtimes differ on empty tensors."""
    graph = graph_of(parts)
    kept = alike(graph, [part for part in parts if part.shape[axis]] or parts[:1], dtype)
    return kept[0] if len(kept) == 1 else graph.apply("Concat", *kept, axis=axis)


def expand_dims(x: Any, axis: int) -> Tensor:
    return x.graph.apply("Unsqueeze", x, [axis]) if is_traced(x) else np.expand_dims(x, axis)


def full_like(x: Tensor, fill_value: Any, dtype: DTypeLike | None = None) -> Tensor:
    fill = x.graph.constant(fill_value, dtype or x.dtype)
    return x.graph.apply("Expand", fill, x.graph.apply("Shape", x), shape=x.shape)


def cumsum(x: Tensor, axis: int) -> Tensor:
    return x.graph.apply("CumSum", _countable(x), axis)


def accumulate(function: np.ufunc, x: Tensor, axis: int = 0) -> Tensor:
    if function is np.add:
        return cumsum(x, axis)
    if function not in IDEMPOTENT:
        raise TypeError(f"numpy.{function.__name__}.accumulate has no ONNX form")
    return x.graph.scan(x, axis % x.ndim, function)


def reduce(operator: str, x: Tensor, axis: Axes = None, keepdims: bool = False) -> Tensor:
    axes = None if axis is None else np.atleast_1d(axis) % x.ndim
    return x.graph.apply(operator, _countable(x), axes, keepdims=int(keepdims))


def _countable(x: Tensor) -> Tensor:
    return x.astype(np.int64) if x.dtype == bool else x


def _any(x: Tensor, axis: Axes = None, keepdims: bool = False) -> Tensor:
    return reduce("ReduceSum", x.astype(bool), axis, keepdims) > 0


def _extreme(sign: int, skip_nan: bool, x: Tensor, axis: Axes = None, keepdims: bool = False) -> Tensor:
    operator = "ReduceMax" if sign > 0 else "ReduceMin"
    if x.dtype.kind != "f":
        return reduce(operator, x, axis, keepdims).astype(x.dtype)
    missing = np.isnan(x)
    blank = ~_any(~missing, axis, keepdims) if skip_nan else _any(missing, axis, keepdims)
    return where(blank, np.nan, reduce(operator, where(missing, -sign * np.inf, x), axis, keepdims))


def _nansum(x: Tensor, axis: Axes = None, keepdims: bool = False) -> Tensor:
    return reduce("ReduceSum", where(np.isnan(x), 0, x), axis, keepdims)


def _mean(x: Tensor, axis: Axes = None, keepdims: bool = False) -> Tensor:
    return reduce("ReduceMean", x * 1.0, axis, keepdims)


def _nanmean(x: Tensor, axis: Axes = None, keepdims: bool = False) -> Tensor:
    return _nansum(x, axis, keepdims) / reduce("ReduceSum", ~np.isnan(x), axis, keepdims)


def _variance(mean: Callable[..., Tensor], x: Tensor, axis: Axes = None, keepdims: bool = False) -> Tensor:
    return mean(np.square(x - mean(x, axis, True)), axis, keepdims)


def _nan_to_num(x: Tensor, nan: float = 0.0, posinf: Any = None, neginf: Any = None) -> Tensor:
    if x.dtype.kind != "f":
        return x
    largest = np.finfo(x.dtype).max
    finite = where(x == np.inf, largest if posinf is None else posinf, x)
    finite = where(x == -np.inf, -largest if neginf is None else neginf, finite)
    return where(np.isnan(x), nan, finite)


def _diff(x: Tensor, axis: int = -1) -> Tensor:
    before = [slice(None)] * (axis % x.ndim)
    return x[*before, 1:] - x[*before, :-1]


def _remainder(a: Tensor, b: Tensor) -> Tensor:
    if a.dtype.kind != "f":
        return a.graph.apply("Mod", a, b)
    rest = a.graph.apply("Mod", a, b, fmod=1)
    return where(rest * b < 0, rest + b, rest)


def _floor_divide(a: Tensor, b: Tensor) -> Tensor:
    return _whole("Round", a.graph.apply("Div", a - a % b, b))


def _whole(operator: str, x: Tensor) -> Tensor:
    return x.graph.apply(operator, x) if x.dtype.kind == "f" else x


def _in_float32(operator: str, x: Tensor) -> Tensor:
    """For the operators that onnxruntime has in no other type."""
    return x.graph.apply(operator, x.astype(np.float32)).astype(x.dtype)


IDEMPOTENT = {np.maximum, np.minimum, np.fmax, np.fmin, np.logical_or, np.logical_and}
LOGICAL: dict[Any, str] = {
    np.logical_and: "And",
    np.logical_or: "Or",
    np.logical_xor: "Xor",
    np.logical_not: "Not",
}
ON_FLAGS: dict[Any, str] = {
    **LOGICAL,
    **dict.fromkeys([np.bitwise_and, np.multiply, np.minimum, np.fmin], "And"),
    **dict.fromkeys([np.bitwise_or, np.add, np.maximum, np.fmax], "Or"),
    np.bitwise_xor: "Xor",
    np.invert: "Not",
}

# An operator's name, or a formula. The arguments are values of one type.
UFUNCS: dict[Any, str | Callable[..., Tensor]] = {
    **LOGICAL,
    np.add: "Add",
    np.subtract: "Sub",
    np.multiply: "Mul",
    np.divide: "Div",
    np.power: "Pow",
    np.matmul: "MatMul",
    np.negative: "Neg",
    np.absolute: "Abs",
    np.fabs: "Abs",
    np.exp: "Exp",
    np.log: "Log",
    np.sqrt: "Sqrt",
    np.sin: "Sin",
    np.tanh: "Tanh",
    np.equal: "Equal",
    np.less: "Less",
    np.greater: "Greater",
    np.less_equal: "LessOrEqual",
    np.greater_equal: "GreaterOrEqual",
    np.bitwise_and: "BitwiseAnd",
    np.bitwise_or: "BitwiseOr",
    np.bitwise_xor: "BitwiseXor",
    np.invert: "BitwiseNot",
    np.not_equal: lambda a, b: ~(a == b),
    np.isnan: lambda x: x.graph.apply("IsNaN", x * 1.0 if x.dtype.kind != "f" else x),
    np.isinf: lambda x: abs(x) == np.inf,
    np.isfinite: lambda x: abs(x) < np.inf,
    np.maximum: lambda a, b: where((a > b) | np.isnan(a), a, b),
    np.minimum: lambda a, b: where((a < b) | np.isnan(a), a, b),
    np.fmax: lambda a, b: where((a > b) | np.isnan(b), a, b),
    np.fmin: lambda a, b: where((a < b) | np.isnan(b), a, b),
    np.positive: lambda x: x,
    np.sign: lambda x: where(x > 0, 1, where(x < 0, -1, x)),
    np.copysign: lambda size, sign: where(sign < 0, -abs(size), abs(size)),
    np.floor: partial(_whole, "Floor"),
    np.ceil: partial(_whole, "Ceil"),
    np.rint: partial(_whole, "Round"),
    np.trunc: lambda x: where(x < 0, np.ceil(x), np.floor(x)),
    np.remainder: _remainder,
    np.floor_divide: _floor_divide,
    np.square: lambda x: x * x,
    np.reciprocal: lambda x: (1 / x).astype(x.dtype),
    np.cbrt: lambda x: np.copysign(abs(x) ** (1 / 3), x),
    np.hypot: lambda a, b: np.sqrt(a * a + b * b),
    np.log1p: lambda x: np.log(x + 1),
    np.log2: lambda x: np.log(x) / np.log(2),
    np.log10: lambda x: np.log(x) / np.log(10),
    np.expm1: lambda x: np.exp(x) - 1,
    np.exp2: lambda x: 2**x,
    np.cos: lambda x: np.sin(x + np.pi / 2),
    np.tan: lambda x: np.sin(x) / np.cos(x),
    np.sinh: lambda x: (np.exp(x) - np.exp(-x)) / 2,
    np.cosh: lambda x: (np.exp(x) + np.exp(-x)) / 2,
    np.arcsinh: lambda x: np.copysign(np.log(abs(x) + np.sqrt(x * x + 1)), x),
    np.arcsin: partial(_in_float32, "Asin"),
    np.arccos: partial(_in_float32, "Acos"),
    np.arctan: partial(_in_float32, "Atan"),
}

FUNCTIONS: dict[Any, Callable[..., Tensor]] = {
    np.where: where,
    np.clip: clip,
    np.round: lambda x, decimals=0: np.rint(x * 10.0**decimals) / 10.0**decimals,
    np.nan_to_num: _nan_to_num,
    np.isclose: lambda a, b, rtol=1e-5, atol=1e-8: (a == b) | (abs(a - b) - rtol * abs(b) <= atol),
    np.full_like: full_like,
    np.zeros_like: lambda x, dtype=None: full_like(x, 0, dtype),
    np.ones_like: lambda x, dtype=None: full_like(x, 1, dtype),
    np.sum: partial(reduce, "ReduceSum"),
    np.nansum: _nansum,
    np.count_nonzero: lambda x, axis=None, keepdims=False: np.sum(x != 0, axis, keepdims=keepdims),
    np.mean: _mean,
    np.nanmean: _nanmean,
    np.var: partial(_variance, _mean),
    np.nanvar: partial(_variance, _nanmean),
    np.std: lambda *arguments, **options: np.sqrt(np.var(*arguments, **options)),
    np.nanstd: lambda *arguments, **options: np.sqrt(np.nanvar(*arguments, **options)),
    np.max: partial(_extreme, 1, False),
    np.min: partial(_extreme, -1, False),
    np.nanmax: partial(_extreme, 1, True),
    np.nanmin: partial(_extreme, -1, True),
    np.any: _any,
    np.all: lambda x, axis=None, keepdims=False: ~_any(np.logical_not(x), axis, keepdims),
    np.cumsum: cumsum,
    np.diff: _diff,
    np.expand_dims: expand_dims,
    np.concatenate: join,
    np.stack: lambda parts, axis=0: join([expand_dims(each, axis) for each in parts], axis),
    np.hstack: lambda parts, dtype=None: join(parts, 1, dtype),
    np.column_stack: lambda columns: join([each[:, None] for each in columns], 1),
}

REDUCTIONS: dict[Any, Callable[..., Tensor]] = {
    np.add: np.sum,
    np.maximum: np.max,
    np.minimum: np.min,
    np.fmax: np.nanmax,
    np.fmin: np.nanmin,
    np.logical_or: np.any,
    np.logical_and: np.all,
}
