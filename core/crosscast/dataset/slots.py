"""Gives each series and step its row in the dataset, unless a wrong date has blown up the grid."""

from dataclasses import dataclass

import numpy as np

from crosscast.arrays import Ints, ranges
from crosscast.dataset.grid import TimeGrid
from crosscast.errors import UserError

MOST_EMPTY_CELLS = 100_000_000
"""Absent steps times columns: 800 MB."""
MOST_EMPTY_PER_ROW = 1_000


@dataclass(frozen=True)
class Slots:
    offsets: Ints
    steps: Ints
    positions: Ints
    """For each row that was given, its row in the dataset."""


def consecutive_slots(series: Ints, steps: Ints, count: int) -> Slots:
    """A row for each step that occurs."""
    first, span = steps.min(), np.ptp(steps) + 1
    pairs, positions = np.unique(series * span + (steps - first), return_inverse=True)
    return Slots(np.searchsorted(pairs, np.arange(count + 1) * span), pairs % span + first, positions)


def regular_slots(series: Ints, steps: Ints, count: int, columns: int, grid: TimeGrid) -> Slots:
    """A row for every step from a series' first to its last."""
    span = np.array([steps.min(), steps.max()])
    first, last = np.full(count, span[1]), np.full(count, span[0])
    np.minimum.at(first, series, steps)
    np.maximum.at(last, series, steps)
    lengths = np.maximum(last - first + 1, 0)
    check_grid_size(lengths, len(steps), columns, grid, span)
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    positions = (offsets[:-1] - first)[series]
    positions += steps
    return Slots(offsets, ranges(first, first + lengths), positions)


def check_grid_size(lengths: Ints, rows: int, columns: int, grid: TimeGrid, span: Ints) -> None:
    """Before series of these lengths are made from so many rows."""
    empty = lengths.sum(dtype=np.float64) - rows
    if empty * columns > MOST_EMPTY_CELLS or empty > max(1e6, MOST_EMPTY_PER_ROW * rows):
        start, end = grid.times(span)
        raise UserError(
            f"a {grid.frequency} grid from {start} to {end} would add {empty:,.0f} empty steps to "
            f"{rows:,} rows. Look for a mistyped date, or set `start` and `end`, "
            "a coarser `frequency`, or `gaps: ignore`.",
            "data.frequency",
        )
