"""From the error of a trial pass to a sentence in the author's terms."""

from difflib import get_close_matches

from crosscast.errors import suggest
from crosscast.nn.layer import Context, Parameter
from crosscast.nn.network import Batch
from crosscast.nn.ops import OPERATIONS, Ops
from crosscast.train.trial.tensor import (
    BATCH,
    UNKNOWN_LENGTH,
    WITHOUT_CONTEXT,
    BatchLength,
    MisuseError,
    PortableTensor,
    Sizes,
    follows_batch,
)

REFERENCE = "docs/nn-reference.md lists every operation and layer."
PORTABLE = "A tensor takes + - * / @ and slices, and `context.ops` does the rest."
EQUIVALENTS = {
    ("where", "masked_fill"): "ops.blend(otherwise, chosen, mask)",
    ("cumsum",): "x @ ops.constant(np.triu(np.ones((size, size))))",
    ("maximum",): "x + ops.relu(y - x)",
    ("minimum",): "x - ops.relu(x - y)",
    ("min", "amin"): "-ops.max(-x, axis)",
    ("square", "pow"): "x * x",
    ("matmul", "bmm", "dot", "einsum"): "x @ y",
    ("silu", "swish"): "x * ops.sigmoid(x)",
    ("zeros", "ones", "arange", "eye"): "ops.constant(values)",
    ("zeros_like",): "x * 0.0",
    ("unsqueeze", "expand_dims"): "x[:, None]",
    ("squeeze",): "x[:, 0]",
    ("size",): "x.shape[axis]",
    ("view",): "ops.reshape(x, shape)",
    ("flatten",): "nn.flatten(ops, x)",
    ("expand", "repeat", "tile"): "nn.repeat(ops, x, times)",
    ("pad",): "nn.pad_time(ops, x, before)",
    ("permute", "swapaxes", "T", "mT"): "ops.transpose(x, axes)",
    ("cat", "concatenate"): "ops.concat(parts, axis)",
    ("clamp",): "ops.clip(x, low, high)",
    ("gather", "index_select", "flip"): "ops.take(x, ops.constant(places), axis)",
}
"""How to write what other libraries have under these names."""


def explain(error: Exception, series: int) -> str:
    if isinstance(error, MisuseError):
        return str(error).format(*(describe(each, series) for each in error.shapes))
    if isinstance(error, AttributeError) and (advice := _missing(error.obj, error.name or "")):
        return advice
    if isinstance(error, KeyError) and any(isinstance(each, Parameter) for each in error.args):
        return "a layer or parameter must be made in the constructor, and kept as an attribute or in a list."
    summary = next(iter(str(error).strip().splitlines()), "").rstrip(".")
    if isinstance(error, TypeError):
        # Python's and the frameworks' own messages name the type that they could not use.
        if BatchLength.__name__ in summary:
            return UNKNOWN_LENGTH
        if PortableTensor.__name__ in summary:
            return f"{summary}. {PORTABLE} {REFERENCE}"
        if ".__call__() missing" in summary or "'ShapeOps' object is not subscriptable" in summary:
            return WITHOUT_CONTEXT
    return f"{type(error).__name__}: {summary}."


def describe(sizes: Sizes, series: int) -> str:
    """Such as [batch, 24, 1]. A joint batch has `series` rows for each of its times."""

    def name(size: int) -> str:
        if not follows_batch(size):
            return str(size)
        multiple = size // BATCH
        axis, multiple = ("times", multiple) if multiple % series else ("batch", multiple // series)
        return axis if multiple == 1 else f"{axis} * {multiple}"

    return f"[{', '.join(map(name, sizes))}]"


def _missing(owner: object, name: str) -> str | None:
    if isinstance(owner, Ops | PortableTensor) and name in ("ops", "drop", "training"):
        return WITHOUT_CONTEXT
    match owner:
        case Ops():
            return f"there is no `ops.{name}`.{_instead(name)} {REFERENCE}"
        case PortableTensor():
            return f"`.{name}` is not on every backend's tensors.{_instead(name)} {PORTABLE} {REFERENCE}"
        case Context() if name in OPERATIONS:
            return "the operations are in `context.ops`, which is also what `nn`'s functions take."
        case Batch():
            return f"there is no `batch.{name}`. {suggest(name, Batch._fields)}"
    return None


def _instead(name: str) -> str:
    if name in OPERATIONS:
        return f" Use `ops.{name}(x, ...)`."
    if form := next((form for names, form in EQUIVALENTS.items() if name in names), None):
        return f" Write it as `{form}`."
    near = get_close_matches(name, OPERATIONS, n=1)
    return f" The nearest is `ops.{near[0]}`." if near else ""
