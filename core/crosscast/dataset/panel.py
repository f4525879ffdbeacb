"""Series side by side on the same steps, as a joint model reads them."""

from dataclasses import replace

import numpy as np

from crosscast.arrays import Floats, Ints
from crosscast.dataset.dataset import Dataset


def step_range(data: Dataset) -> range:
    return range(int(data.steps[data.starts].min()), int(data.steps[data.stops - 1].max()) + 1)


def aligned(data: Dataset, series: Ints, names: tuple[str, ...], steps: range) -> Dataset:
    """These series with a row for every step, blank where one has none. A series of -1 is all blank."""
    every = np.tile(np.array(steps), len(series))
    rows = data.find(np.repeat(series, len(steps)), every)

    def pick(values: Floats, places: Ints) -> Floats:
        picked = values[places]
        picked[places < 0] = np.nan
        return picked

    covariates = tuple(
        replace(each, values=pick(each.values, series if each.role == "static" else rows))
        for each in data.covariates
    )
    offsets = np.arange(len(series) + 1) * len(steps)
    return Dataset(data.grid, names, offsets, every, data.targets, pick(data.values, rows), covariates)
