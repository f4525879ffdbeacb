"""Leaves out the bins that their rows cover only in part, such as the week in which an export was made."""

import numpy as np
import pandas as pd

from crosscast.arrays import Flags, Floats, Ints
from crosscast.dataset import Dataset, TimeGrid
from crosscast.dataset.bins import Cadence
from crosscast.dataset.grid import WEEK_TICKS, Stamps
from crosscast.read.cells import distinct
from crosscast.read.parse.rows import Rows
from crosscast.read.series.timeline import Timeline

LEAST_READINGS, LEAST_DAYS = 0.9, 0.75
"""The share of its usual rows that a bin needs. An absent day is as likely a holiday as a loss."""
SLACK = 0.02
"""The share of a bin that may be cut off at either end of a series."""
NEIGHBOURS = 4
"""The bins on each side that show how many rows are usual."""


def usual_pauses(grid: TimeGrid, stamps: Stamps) -> tuple[int | None, int | None]:
    """`Cadence.lead` and `lag`, from the bins that the ends of the file have not cut."""
    _, leads, lags = _pauses(grid, stamps)
    lead, lag = (
        int(np.quantile(each, 0.95, method="higher")) if len(each) else None
        for each in (leads[1:], lags[:-1])
    )
    return lead, lag


def _pauses(grid: TimeGrid, stamps: Stamps) -> tuple[Ints, Ints, Ints]:
    """The steps that hold any of these times, and the ticks before the first and after the last in each."""
    stamps = distinct(stamps)
    steps, firsts = np.unique(grid.steps(stamps), return_index=True)
    start, stop = grid.bounds(steps)
    lasts = np.append(firsts[1:], len(stamps)) - 1
    return steps, (stamps[firsts] - start).view(np.int64), (stop - stamps[lasts]).view(np.int64)


def cut_steps(grid: TimeGrid, stamps: Stamps, cadence: Cadence) -> list[int]:
    """The first and the last step, if the rows start later or end sooner in it than they usually do."""
    steps, leads, lags = _pauses(grid, np.array([stamps.min(), stamps.max()]))
    start, stop = grid.bounds(steps[:1])
    slack = SLACK * (stop - start).view(np.int64)[0]
    ends = (steps[0], leads[0], cadence.lead), (steps[-1], lags[-1], cadence.lag)
    return [int(step) for step, pause, usual in ends if usual is not None and pause > usual + slack]


def coverage(
    data: Dataset, rows: Rows, timeline: Timeline, positions: Ints, source: TimeGrid
) -> tuple[Floats, Flags]:
    """[rows, targets] The share of its readings that a bin has, and if its series' edge cuts it."""
    assert timeline.stamps is not None
    fine = source.steps(timeline.stamps)[timeline.codes]
    start, stop = (source.steps(each - 1) for each in data.grid.bounds(data.steps))
    shares, cut = np.zeros(data.values.shape), np.zeros(data.values.shape, bool)
    first, span = fine.min(), np.ptp(fine) + 1
    for target, values in enumerate(rows.targets.values()):
        known = ~np.isnan(values)
        bins, readings = np.divmod(np.sort(pd.unique(positions[known] * span + (fine[known] - first))), span)
        shares[:, target] = np.bincount(bins, minlength=len(shares)) / np.maximum(stop - start, 1)
        ends = np.diff(data.series_of(bins), prepend=-1, append=-1) != 0
        cut[bins[ends[:-1] & (readings + first > start[bins] + 1)], target] = True
        cut[bins[ends[1:] & (readings + first < stop[bins])], target] = True
    return np.where(shares > 0, shares, np.nan), cut


def too_few_rows(shares: Floats, cut: Flags, data: Dataset, known: Dataset, source: TimeGrid) -> Flags:
    """[rows, targets] Which bins of `data` have far fewer readings than those near them, as `known` has them.

    Days are compared with the same day of other weeks. A series that never had steady rows has no such bins.
    """
    rows, targets = np.nonzero(shares < 1)
    series = pd.Index(known.series).get_indexer(pd.Index(data.series))[data.series_of(rows)]
    grid, offsets = data.grid, np.delete(np.arange(-NEIGHBOURS, NEIGHBOURS + 1), NEIGHBOURS)
    weekly = (
        grid.seasons[-grid.within_day]
        if grid.seasons and grid.unit == "tick" and grid.size < WEEK_TICKS
        else 1
    )
    near = known.rows_at(series, data.steps[rows])[:, None] + weekly * offsets
    inside = (near >= known.starts[series, None]) & (near < known.stops[series, None])
    others = np.sort(
        np.where(inside, known.values[near.clip(0, len(known.steps) - 1), targets[:, None]], np.nan)
    )
    count = np.count_nonzero(~np.isnan(others), axis=1)
    # The quartiles, taken inwards.
    low, high = (
        others[np.arange(len(rows)), at] for at in (count // 3, np.maximum(count - 1 - count // 3, 0))
    )
    low, high = np.nan_to_num(low, nan=1), np.nan_to_num(high, nan=1)
    least = LEAST_READINGS if source.within_day else LEAST_DAYS
    needed = low * np.where(cut[rows, targets], 1 - SLACK, least)
    result = np.zeros(shares.shape, bool)
    result[rows, targets] = (shares[rows, targets] < needed) & (low >= least * high)
    return result
