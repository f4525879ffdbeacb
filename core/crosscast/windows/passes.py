"""The batches of one forecast: a single pass, or several, each with the forecasts so far as its last rows."""

import numpy as np

from crosscast.arrays import Floats, Ints
from crosscast.features.encoding import Encoding
from crosscast.losses.plugin import Units
from crosscast.nn.network import Batch
from crosscast.windows.rescaling import Rescaling
from crosscast.windows.tables import Tables

LEAST_FACTOR = 1e-6
"""A series that is stuck at a new level has a scale of 0, which no distribution can take."""


class Passes:
    """`origins` are rows of the tables, and `series` the row of the encoding for each."""

    def __init__(self, tables: Tables, encoding: Encoding, origins: Ints, series: Ints, joint: bool) -> None:
        self.tables, self.encoding, self.origins, self.series = tables, encoding, origins, series
        self.layout, self.first = tables.layout, tables.gather(origins)
        self.joint = joint
        history = self.first.values[:, -self.layout.lookback :]
        self.rescaling = Rescaling.of(history, encoding, series) if encoding.features.outliers else None

    def batch(self, earlier: Floats) -> tuple[Batch, Floats]:
        """And its level. `earlier` is [origins, steps, targets]: the scaled forecasts so far."""
        done, offsets = earlier.shape[1], self.layout.offsets
        rows = self.tables.gather(self.origins + done) if done else self.first
        if self.rescaling:
            rows = rows._replace(values=self.rescaling.inward(rows.values))
        if done:
            unseen = offsets > -done
            rows.values[:, unseen] = earlier[:, done - 1 + offsets[unseen]]
            # A series that is absent must not come to life for the others.
            seen = (self.first.source[:, -self.layout.lookback :] > 0).any(axis=1, keepdims=True)
            rows.source[:, unseen] = seen if self.joint else 1
            rows.past[:, -done:] = self.first.past[:, -1:]
        return self.layout.batch(rows)

    def decode(self, scaled: Floats) -> Floats:
        """[origins, steps, targets, outputs] in original units."""
        return self.encoding.decode(self.rescaling.outward(scaled) if self.rescaling else scaled, self.series)

    def encode(self, values: Floats) -> Floats:
        """The way back, for [origins, steps, targets]."""
        scaled = self.encoding.targets(values, self.series[:, None])
        return self.rescaling.inward(scaled) if self.rescaling else scaled

    def units(self, level: Floats) -> Units:
        """Of the output of the pass that has this level."""
        target, zero = self.encoding.target, self.layout.zero(level)
        stretch: Floats | float = self.layout.stretch
        if self.rescaling:
            zero, stretch = (
                self.rescaling.outward(zero[..., None])[..., 0],
                stretch * self.rescaling.factor.clip(LEAST_FACTOR),
            )
        shift, scale, unit = (
            each[self.series, None] for each in (target.shift, target.scale, self.encoding.unit)
        )
        return Units(shift + scale * zero, scale * stretch, unit)

    def repeated(self, times: int) -> Passes:
        """All its origins, and then all of them again."""
        origins, series = np.tile(self.origins, times), np.tile(self.series, times)
        return Passes(self.tables, self.encoding, origins, series, self.joint)
