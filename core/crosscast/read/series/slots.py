"""Gives each series and step its row in the dataset, unless a wrong date has blown up the grid."""

from dataclasses import dataclass

import numpy as np

from crosscast.arrays import Ints, ranges
from crosscast.dataset import TimeGrid
from crosscast.errors import UserError

MOST_EMPTY_CELLS = 100_000_000
"""Absent steps times columns: 800 MB."""
MOST_EMPTY_PER_ROW = 1_000


@dataclass(frozen=True)
class Slots:
    offsets: Ints
    steps: Ints
    positions: Ints
    """For each row that was read, its row in the dataset."""


def consecutive_slots(series: Ints, steps: Ints, count: int) -> Slots:
    """A row for each step that occurs."""
    first, span = steps.min(), np.ptp(steps) + 1
    pairs, positions = np.unique(series * span + (steps - first), return_inverse=True)
    return Slots(np.searchsorted(pairs, np.arange(count + 1) * span), pairs % span + first, positions)


def regular_slots(
    series: Ints, steps: Ints, count: int, until: int | None, columns: int, grid: TimeGrid
) -> Slots:
    """A row for every step from a series' first to its last, or to `until`."""
    first, last = np.full(count, steps.max()), np.full(count, steps.min() if until is None else until)
    np.minimum.at(first, series, steps)
    np.maximum.at(last, series, steps)
    lengths = np.maximum(last - first + 1, 0)
    empty = lengths.sum(dtype=np.float64) - len(steps)
    if empty * columns > MOST_EMPTY_CELLS or empty > max(1e6, MOST_EMPTY_PER_ROW * len(steps)):
        start, end = grid.times(np.array([steps.min(), steps.max()]))
        raise UserError(
            f"a {grid.frequency} grid from {start} to {end} would add {empty:,.0f} empty steps to "
            f"{len(steps):,} rows. Look for a mistyped date, or set `start` and `end`, "
            "a coarser `frequency`, or `gaps: ignore`.",
            "data.frequency",
        )
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    positions = (offsets[:-1] - first)[series]
    positions += steps
    return Slots(offsets, ranges(first, first + lengths), positions)
