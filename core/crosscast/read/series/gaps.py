"""Steps that have no row, and cells of covariates that are blank."""

from dataclasses import replace

import numpy as np

from crosscast.arrays import Floats, Ints, ranges
from crosscast.dataset import Dataset, TimeGrid
from crosscast.dataset.dataset import BLANK
from crosscast.dataset.slots import check_grid_size
from crosscast.errors import UserError
from crosscast.read.cells import distinct

FEWEST_GAPS = 5
LONGEST_GAP = 7
"""A longer one counts as this many steps: an outage is no sign of steps without a sale."""


def with_zeros(
    data: Dataset, first: int, last: int, taken: list[tuple[Ints, Ints]], untouched: int
) -> Dataset:
    """0 in each step from `first` to `last` once a series has begun.

    The series and steps in `taken` are left as they are, and so are the first `untouched` series.
    """
    lengths = data.stops - data.starts
    lengths[untouched:] = np.maximum(lengths, last + 1 - data.steps[data.starts])[untouched:]
    if (lengths > data.stops - data.starts).any():
        rows, columns = sum(len(steps) for _, steps in taken), len(data.targets) + len(data.covariates)
        check_grid_size(lengths, rows, columns, data.grid, np.array([data.steps.min(), last]))
        data = data.slices(np.arange(len(lengths)), data.starts, data.starts + lengths)
    absent = (data.steps >= first) & (data.steps <= last)
    absent[: data.offsets[untouched]] = False
    for series, steps in taken:
        absent[data.rows_at(series, steps)] = False
    return replace(data, values=np.where(absent[:, None], 0, data.values))


def with_none(data: Dataset, names: list[str]) -> Dataset:
    """Where these covariates have no value, up to each series' last observation, there was none."""
    if not names:
        return data
    past = np.zeros(len(data.steps), bool)
    past[ranges(data.starts, data.observed[1])] = True
    covariates = []
    for each in data.covariates:
        if each.name in names:
            categories = None if each.categories is None else tuple(sorted({*each.categories, BLANK}))
            values = each.coded_as(categories)
            values = np.where(past & np.isnan(values), categories.index(BLANK) if categories else 0, values)
            each = replace(each, values=values, categories=categories)
        covariates.append(each)
    return replace(data, covariates=tuple(covariates))


def refuse_omitted_zeros(data: Dataset, positions: Ints) -> None:
    """`positions` are the rows of `data` that the file had."""
    if not np.isnan(data.values).any():
        return
    present = np.bincount(positions, minlength=len(data.steps)) > 0
    if present.mean() > 0.98 or not omits_zeros(
        data.owners[present], data.steps[present], data.values[present, 0], data.grid
    ):
        return
    raise UserError(
        f'"{data.targets[0]}" is hardly ever 0, and {np.mean(~present):.0%} of the steps have no row. If '
        "they are 0, as days without a sale are, set `gaps: zero`; if they are unknown, set `gaps: mask`.",
        "data.gaps",
    )


def omits_zeros(series: Ints, steps: Ints, values: Floats, grid: TimeGrid) -> bool:
    """Whether these rows look like amounts that have no row where they are 0."""
    if np.mean(values <= 0) > 0.1:
        return False
    first, span = steps.min(), np.ptp(steps) + 1
    keys = series * span + (steps - first)
    pairs = distinct(np.sort(keys))
    if np.count_nonzero(np.diff(pairs) > 1) < len(pairs) / 400:  # too few gaps, however long they are
        return False
    places = np.unique(keys, return_inverse=True)[1]
    series, sums = pairs // span, np.bincount(places, np.nan_to_num(values))
    gaps = np.where(np.diff(series) == 0, np.diff(pairs) - 1, 0).clip(None, LONGEST_GAP)
    zeros = np.bincount(places, values == 0) > 0
    valued, amounts = series[sums > 0], sums[sums > 0]

    def total(weights: np.ndarray | None, owners: Ints) -> np.ndarray:
        return np.bincount(owners, weights, series[-1] + 1)

    absent, count = total(gaps, series[1:]), np.maximum(total(None, valued), 1)
    share, mean = absent / (absent + np.maximum(total(None, series), 1)), total(amounts, valued) / count
    least = np.full(len(count), np.inf)
    np.minimum.at(least, valued, amounts)
    # A level, such as a price or a temperature, moves little from one row to the next.
    jumps = total(np.abs(np.diff(amounts)) * (np.diff(valued) == 0), valued[1:]) / count > 0.2 * mean
    single_units = total(amounts == least[valued], valued) >= np.maximum(0.02 * count, 2)
    near_zero = single_units & jumps & ((least == 1) | (least <= mean / 2))
    lumpy = (jumps | (least == 1)) & (not grid.within_day or not (amounts % 1).any())
    suspect = (total(gaps > 0, series[1:]) >= FEWEST_GAPS) & (
        (near_zero & (share >= 0.05)) | (lumpy & (share >= 0.2))
    )
    suspect &= total(zeros, series) <= 0.1 * absent  # a sale and its return, say
    return bool(absent[suspect].sum() >= 0.02 * (absent.sum() + len(pairs)))
