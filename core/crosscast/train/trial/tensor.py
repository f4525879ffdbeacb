"""A tensor that has a shape and no values, and allows only what every backend's tensors do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from numbers import Integral, Real
from typing import Any, NoReturn

import numpy as np

from crosscast.nn.layer import Parameter

type Sizes = tuple[int, ...]

BATCH = 100_003
"""Stands for the length of a batch. It is a large prime, so a size that it divides came from that length."""

WITHOUT_CONTEXT = "a layer takes the context first, as in `self.layer(context, x)`."
UNKNOWN_LENGTH = (
    "the length of the batch is not known while a backend traces a network, so `shape[0]` and `len` cannot "
    "be used. Write that axis as -1 in a reshape, and let a constant broadcast over it."
)


class MisuseError(Exception):
    """The message is for the author. A tensor or a shape in `parts` fills each pair of braces in it."""

    def __init__(self, message: str, *parts: PortableTensor | Sizes) -> None:
        super().__init__(message)
        self.shapes = [each.sizes if isinstance(each, PortableTensor) else each for each in parts]


@dataclass(frozen=True)
class BatchLength:
    """What `shape` gives for the batch axis. It may be unpacked, but any use as a number is a TypeError."""

    size: int


class PortableTensor:
    __array_ufunc__ = None  # so that NumPy leaves its operators to this class

    def __init__(self, sizes: Sequence[int], label: str = "") -> None:
        self.sizes: Sizes = tuple(sizes)
        self.label = label
        """For a parameter: its path in the network."""

    @property
    def shape(self) -> tuple[int | BatchLength, ...]:
        return tuple(BatchLength(size) if follows_batch(size) else size for size in self.sizes)

    @property
    def ndim(self) -> int:
        return len(self.sizes)

    def __neg__(self) -> PortableTensor:
        return PortableTensor(self.sizes)

    __abs__ = __neg__

    def __add__(self, other: object) -> PortableTensor:
        other = PortableTensor(()) if isinstance(other, Real) else as_tensor(other)
        sizes = _broadcast(self.sizes, other.sizes)
        if sizes is None:
            raise MisuseError(
                "{} and {} cannot be broadcast together. Axes are matched from the last, and None in an "
                "index adds one.",
                self,
                other,
            )
        return PortableTensor(sizes)

    __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = __pow__ = __add__

    def __matmul__(self, other: object) -> PortableTensor:
        other = as_tensor(other)
        leading = _broadcast(self.sizes[:-2], other.sizes[:-2])
        if leading is None or min(self.ndim, other.ndim) < 2 or self.sizes[-1] != other.sizes[-2]:
            wanted = "[..., rows, inner] and [..., inner, columns]"
            raise MisuseError(f"@ takes {wanted}, but was given {{}} and {{}}.", self, other)
        return PortableTensor((*leading, self.sizes[-2], other.sizes[-1]))

    def __rmatmul__(self, other: object) -> PortableTensor:
        return as_tensor(other) @ self

    def __getitem__(self, index: Any) -> PortableTensor:
        if isinstance(index, Parameter):
            raise MisuseError(WITHOUT_CONTEXT)
        for part in index if isinstance(index, tuple) else (index,):
            _require_portable_index(part)
        try:
            return PortableTensor(np.broadcast_to(False, self.sizes)[index].shape)
        except IndexError as error:
            raise MisuseError(f"the index does not fit {{}}: {error}.", self) from None

    def __len__(self) -> int:
        if follows_batch(self.sizes[0]):
            raise MisuseError(UNKNOWN_LENGTH)
        return self.sizes[0]

    def __iter__(self) -> Iterator[PortableTensor]:
        return (self[index] for index in range(len(self)))

    def __bool__(self) -> NoReturn:
        raise MisuseError("a network cannot branch on a tensor's value, since a backend may trace it once.")

    def __array__(self, *arguments: object, **options: object) -> NoReturn:
        raise MisuseError("NumPy cannot compute on a backend's tensors. Use `context.ops`.")


def follows_batch(size: int) -> bool:
    return size > 0 and size % BATCH == 0


def as_tensor(value: object) -> PortableTensor:
    """Refuses anything else that stands where a tensor should."""
    match value:
        case PortableTensor():
            return value
        case BatchLength():
            raise MisuseError(UNKNOWN_LENGTH)
        case Parameter():
            raise MisuseError("a `Parameter` only describes a tensor. `context[parameter]` is the tensor.")
        case np.ndarray() | Real():
            raise MisuseError("NumPy values and numbers become tensors through `ops.constant`.")
    raise MisuseError(f"a tensor is needed here, not a {type(value).__name__}.")


def _broadcast(first: Sizes, second: Sizes) -> Sizes | None:
    pairs = list(zip_longest(first[::-1], second[::-1], fillvalue=1))[::-1]
    if any(one != other and 1 not in (one, other) for one, other in pairs):
        return None
    return tuple(other if one == 1 else one for one, other in pairs)


def _require_portable_index(part: object) -> None:
    forwards = isinstance(part, slice) and (part.step is None or part.step > 0)
    if not (forwards or part is None or part is ... or isinstance(part, Integral)):
        raise MisuseError(
            "an index may hold integers, slices with a positive step, `...` and None. To pick or reverse "
            "places, use `ops.take(x, ops.constant(places), axis)`."
        )
