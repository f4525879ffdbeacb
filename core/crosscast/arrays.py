"""Array types, and the few operations on ragged series that several stages share."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
Arrays = dict[str, NDArray[Any]]

ROWS_AT_ONCE = 2**16


def ranges(starts: Ints, stops: Ints, stride: int = 1) -> Ints:
    """`arange(start, stop, stride)` for each pair, end to end."""
    counts = np.maximum(-((starts - stops) // stride), 0)
    result = np.repeat(starts - (np.cumsum(counts) - counts) * stride, counts)
    result += np.arange(0, len(result) * stride, stride)
    return result


def spread_out(values: Ints, most: int) -> Ints:
    """At most `most` of the values, in order. Drawn, not strided, so that no season is favoured."""
    if len(values) <= most:
        return values
    return values[np.sort(np.random.default_rng(0).choice(len(values), most, replace=False))]


def by_length(starts: Ints, stops: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Ranges of one length at a time: which they are, and their rows as [ranges, length]. None is empty.

    It makes one array operation of the work on many short series, which each still get their own result.
    """
    lengths = stops - starts
    order = np.flatnonzero(lengths > 0)
    order = order[np.argsort(lengths[order], kind="stable")]
    for alike in np.split(order, np.flatnonzero(np.diff(lengths[order], prepend=0)))[1:]:
        steps = np.arange(lengths[alike[0]])
        most = max(ROWS_AT_ONCE // len(steps), 1)
        for first in range(0, len(alike), most):
            chosen = alike[first : first + most]
            yield chosen, starts[chosen, None] + steps


def sum_by_series(values: NDArray[Any], series: Ints) -> Floats:
    """Along the first axis: one total for each series that occurs. `series` must be in order."""
    return np.add.reduceat(values, np.flatnonzero(np.diff(series, prepend=-1)), dtype=np.float64)


def finite_mean(values: Floats, axis: int | tuple[int, ...] | None = None) -> Floats:
    """The mean of the finite values; NaN, and no warning, where there is none."""
    finite = np.isfinite(values)
    with np.errstate(invalid="ignore"):
        return np.where(finite, values, 0).sum(axis) / finite.sum(axis)


def fill_forward(values: Floats, period: int = 1) -> Floats:
    """[..., rows, columns], each NaN replaced by the latest value a whole number of periods before."""
    *series, rows, columns = values.shape
    if period >= rows or not (missing := np.isnan(values)).any():
        return values
    # Often only the rows of the forecast are missing, and all before them can stay as they are.
    start = max(int(missing.reshape(-1, rows * columns).any(axis=0).argmax()) // columns - period, 0)
    extra = np.full((*series, (start - rows) % period, columns), np.nan, values.dtype)
    padded = np.concatenate([values[..., start:, :], extra], -2)
    places = np.arange(padded.size).reshape(*series, -1, period * columns)
    places[..., 1:, :] *= ~np.isnan(padded).reshape(places.shape)[..., 1:, :]
    filled = padded.take(np.maximum.accumulate(places, -2, out=places)).reshape(padded.shape)
    return np.concatenate([values[..., :start, :], filled[..., : rows - start, :]], -2)
