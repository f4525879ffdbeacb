"""Brings a window that lies far outside the training range back inside it, and its forecast out again.

A window inside that range is left as it is. This is traced into exported graphs too.
"""

from typing import NamedTuple

import numpy as np

from crosscast.arrays import Floats, Ints
from crosscast.features.encoding import REACH, Encoding, training_width

MARGIN = 0.1
"""In widths of the training range: where "outside" begins."""
RECENT_CHANGES, CONFIRMING_ROWS = 8, 3
OTHER_SCALE = 4.0
"""Changes this many times larger or smaller than in training mean that the series has another scale."""


class Rescaling(NamedTuple):
    """Each is [batch, 1, targets], in scaled units."""

    last: Floats
    anchor: Floats
    """Where the model is shown the last value to be."""
    factor: Floats
    reach: Floats

    @classmethod
    def of(cls, history: Floats, encoding: Encoding, series: Ints) -> "Rescaling":
        """`history` is the lookback of each window, scaled and not yet centred."""
        low, high, usual = (
            each[series, None] for each in (encoding.target.low, encoding.target.high, encoding.change)
        )
        width = training_width(low, high)
        low, high = low - MARGIN * width, high + MARGIN * width
        last, factor = history[:, -1:].astype(np.float64), width * 0.0 + 1.0
        if (count := min(history.shape[1] - 1, RECENT_CHANGES)) >= CONFIRMING_ROWS:
            recent = history[:, -CONFIRMING_ROWS:].astype(np.float64)
            outside = (np.min(recent, 1, keepdims=True) > high) | (np.max(recent, 1, keepdims=True) < low)
            changes = np.abs(history[:, -count:] - history[:, -count - 1 : -1]).astype(np.float64)
            # Without the largest, which may be the jump to the new level.
            change = (np.sum(changes, 1, keepdims=True) - np.max(changes, 1, keepdims=True)) / (count - 1)
            ratio = change / usual
            factor = np.where(outside & ((ratio > OTHER_SCALE) | (ratio < 1 / OTHER_SCALE)), ratio, factor)
        return cls(last, last.clip(low, high), factor, REACH * width)

    def inward(self, values: Floats) -> Floats:
        """Of [batch, steps, targets]."""
        distance = (values - self.last) / np.maximum(self.factor, 1e-30)
        return (self.anchor + distance.clip(-self.reach, self.reach)).astype(np.float32)

    def outward(self, forecast: Floats) -> Floats:
        """Of [batch, horizon, targets, outputs]."""
        return (forecast - self.anchor[..., None]) * self.factor[..., None] + self.last[..., None]
