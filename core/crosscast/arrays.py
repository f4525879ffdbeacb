"""Array types, and the few operations on ragged series that several stages share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
Arrays = dict[str, NDArray[Any]]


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


def fill_forward(values: Floats, period: int = 1) -> Floats:
    """One series [rows, columns], each NaN replaced by the latest value a whole number of periods before."""
    if not np.isnan(values).any():
        return values
    padded = np.pad(values, ((0, -len(values) % period), (0, 0)), constant_values=np.nan)
    cycles = padded.reshape(-1, period * values.shape[1])
    latest = np.maximum.accumulate(np.where(np.isnan(cycles), 0, np.arange(len(cycles))[:, None]))
    return np.take_along_axis(cycles, latest, axis=0).reshape(padded.shape)[: len(values)]
