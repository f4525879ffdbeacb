"""Stand-ins for the missing values among a window's inputs."""

import numpy as np

from crosscast.arrays import Floats
from crosscast.dataset.stack import SeriesStack
from crosscast.features.spec import SeasonalFill


def fill_targets(stack: SeriesStack, fill: SeasonalFill | None) -> tuple[Floats, Floats]:
    """The filled values, and for each: 1 if it was observed, -1 if it is from an earlier season, else 0."""
    values = stack.values
    carried, missing = stack.fill_forward(values), np.isnan(values)
    source = (~missing).astype(np.float32)
    if fill is None or not stack.any(missing):
        return carried, source
    seasonal, rows = stack.fill_forward(values, fill.period), stack.rows[:, None]
    age = rows - stack.fill_forward(rows + values.astype(np.float64) * 0.0)
    better = (age > fill.carry) & ~np.isnan(seasonal)
    return np.where(better, seasonal, carried), np.where(better, -1, source)
