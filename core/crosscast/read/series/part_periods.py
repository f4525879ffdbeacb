"""Finds the bins that their rows cover only in part, such as the week in which an export was made."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from crosscast.arrays import Floats, Ints
from crosscast.dataset import Dataset, TimeGrid
from crosscast.dataset.bins import Cadence
from crosscast.dataset.grid import WEEK_TICKS, Stamps
from crosscast.read.cells import distinct
from crosscast.read.parse.rows import Rows

LEAST_AT_EDGE, LEAST_READINGS, LEAST_DAYS = 0.98, 0.9, 0.75
"""The share of its usual readings that a bin needs: where its series starts or stops; elsewhere; and where
it only lacks whole days, which are as likely holidays as losses."""
NEIGHBOURS = 4
"""The bins on each side that show how many readings are usual."""


class Coverage(NamedTuple):
    """Each is [rows, targets]."""

    shares: Floats
    """Of the readings that a bin could hold. NaN where it has none."""
    least: Floats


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
    slack = (1 - LEAST_AT_EDGE) * (stop - start).view(np.int64)[0]
    ends = (steps[0], leads[0], cadence.lead), (steps[-1], lags[-1], cadence.lag)
    return [int(step) for step, pause, usual in ends if usual is not None and pause > usual + slack]


def coverage(data: Dataset, rows: Rows, stamps: Stamps, positions: Ints, source: TimeGrid) -> Coverage:
    """Row `i` of `rows` has the time `stamps[i]`, and went into row `positions[i]` of `data`."""
    fine, is_open = source.steps(stamps), source.is_open(stamps)
    start, stop = (source.steps(each - 1) for each in data.grid.bounds(data.steps))
    shares = np.zeros(data.values.shape)
    least = np.full(shares.shape, LEAST_READINGS if source.within_day else LEAST_DAYS)
    first, span = fine.min(), np.ptp(fine) + 1
    for target, values in enumerate(rows.targets.values()):
        known = ~np.isnan(values)
        bins, readings = np.divmod(np.sort(pd.unique(positions[known] * span + (fine[known] - first))), span)
        shares[:, target] = np.bincount(bins, minlength=len(shares)) / np.maximum(stop - start, 1)
        least[positions[~known & is_open], target] = LEAST_READINGS
        edges = np.diff(data.series_of(bins), prepend=-1, append=-1) != 0
        late, early = readings + first > start[bins] + 1, readings + first < stop[bins]
        least[bins[(edges[:-1] & late) | (edges[1:] & early)], target] = LEAST_AT_EDGE
    return Coverage(np.where(shares > 0, shares, np.nan), least)


def share_of_usual(shares: Floats, data: Dataset, known: Dataset) -> Floats:
    """[rows, targets] Each bin's coverage over that of the bins near it, which `known` holds; at most 1.

    A day is compared with the same day of other weeks. It is 1 where those bins differ among themselves.
    """
    rows, targets = np.nonzero(shares < 1)
    series = pd.Index(known.series).get_indexer(pd.Index(data.series))[data.series_of(rows)]
    grid, offsets = data.grid, np.delete(np.arange(-NEIGHBOURS, NEIGHBOURS + 1), NEIGHBOURS)
    if grid.seasons and grid.unit == "tick" and grid.size < WEEK_TICKS:
        offsets *= grid.seasons[-1] if grid.within_day else grid.season
    near = known.rows_at(series, data.steps[rows])[:, None] + offsets
    inside = (near >= known.starts[series, None]) & (near < known.stops[series, None])
    others = np.sort(
        np.where(inside, known.values[near.clip(0, len(known.steps) - 1), targets[:, None]], np.nan)
    )
    count = np.count_nonzero(~np.isnan(others), axis=1)
    thirds = count // 3, np.maximum(count - 1 - count // 3, 0)
    low, high = (np.nan_to_num(others[np.arange(len(rows)), at], nan=1) for at in thirds)
    result = np.ones(shares.shape)
    result[rows, targets] = np.where(low >= LEAST_DAYS * high, np.minimum(shares[rows, targets] / low, 1), 1)
    return result
