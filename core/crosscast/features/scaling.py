"""Per-series scaling, with scikit-learn's definitions."""

import warnings
from dataclasses import dataclass

import numpy as np

from crosscast.arrays import Floats, Ints, by_length
from crosscast.features.spec import Scale


@dataclass(frozen=True, eq=False)
class Scaler:
    shift: Floats
    """[series, columns]"""
    scale: Floats

    @classmethod
    def fit(cls, kind: Scale, values: Floats, starts: Ints, stops: Ints) -> "Scaler":
        """On rows `starts[s]` to `stops[s]` of each series. A constant or empty column keeps a scale of 1."""
        shift, scale = np.zeros((2, len(starts), values.shape[1]))
        if kind != "none" and values.shape[1]:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", RuntimeWarning)  # a column with no value yet
                for series, rows in by_length(starts, stops):
                    shift[series], scale[series] = _measure(kind, values[rows])
        shift = np.nan_to_num(shift)
        return cls(shift, np.where(scale > 1e-12 * np.abs(shift), scale, 1.0))

    def select(self, series: Ints) -> "Scaler":
        return Scaler(self.shift[series], self.scale[series])

    def apply(self, values: Floats, offsets: Ints) -> Floats:
        """Scale series that lie end to end, into float32."""
        scaled = values - np.repeat(self.shift, np.diff(offsets), axis=0)
        scaled /= np.repeat(self.scale, np.diff(offsets), axis=0)
        return scaled.astype(np.float32)


def _measure(kind: Scale, values: Floats) -> tuple[Floats, Floats]:
    """Of [series, rows, columns]."""
    if kind == "standard":
        return np.nanmean(values, axis=1), np.nanstd(values, axis=1)
    if kind == "minmax":
        low = np.nanmin(values, axis=1)
        return low, np.nanmax(values, axis=1) - low
    percentile = np.nanpercentile if np.isnan(values).any() else np.percentile  # the first loops in Python
    lower, median, upper = percentile(values, [25, 50, 75], axis=1)
    return median, upper - lower


def signed_log(values: Floats) -> Floats:
    """log1p, mirrored so that a negative value which turns up after training is no accident."""
    return np.copysign(np.log1p(np.abs(values)), values)


def signed_exp(values: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.copysign(np.expm1(np.abs(values)), values)
