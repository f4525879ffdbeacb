"""Puts each row on a step of a known grid."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from crosscast.arrays import Flags, Ints
from crosscast.dataset import Dataset, TimeGrid
from crosscast.dataset.grid import Stamps
from crosscast.errors import UserError
from crosscast.experiment.schema import DataSettings
from crosscast.read.cells import plural
from crosscast.read.parse.clock import Clock
from crosscast.read.parse.rows import Rows
from crosscast.read.parse.zones import to_utc


@dataclass(frozen=True)
class Timeline:
    grid: TimeGrid
    steps: Ints
    codes: Ints | None = None
    stamps: Stamps | None = None
    """With `codes`, the exact times, on the clock that the grid counts on."""

    def repeated(self, count: int) -> "Timeline":
        codes = None if self.codes is None else np.tile(self.codes, count)
        return replace(self, steps=np.tile(self.steps, count), codes=codes)


def place(rows: Rows, grid: TimeGrid, settings: DataSettings, notes: list[str]) -> tuple[Rows, Timeline]:
    """The rows that have a step, and their steps."""
    clock = rows.clock
    if clock is None:
        return _place_in_order(rows, grid, settings)
    if clock.counted:
        return rows, Timeline(grid, ((clock.wall.view(np.int64) - grid.lead) // grid.size)[clock.codes])
    stamps, codes = instants(rows, clock) if grid.counts_in_utc else (clock.local(), clock.codes)
    # Where business days are binned, a weekend's rows count for Friday.
    folds_weekends = grid.frequency.endswith("B") and settings.aggregate != "auto"
    if not folds_weekends and (closed := ~grid.is_open(stamps)).any():
        return place(_without(rows, closed[codes], grid, notes), grid, settings, notes)
    steps = grid.steps(stamps)
    if settings.aggregate == "auto" and (astray := grid.stamps(steps) != stamps).any():
        moved = astray[codes]
        count, first_row = plural(moved.sum(), "stamp"), rows.where(moved.argmax())
        notes.append(f"Moved {count} onto the {grid.frequency} grid (first: {first_row}).")
    return rows, Timeline(grid, steps[codes], codes, stamps)


def instants(rows: Rows, clock: Clock) -> tuple[Stamps, Ints]:
    """The distinct times in UTC, and each row's index into them."""
    zone = str(clock.zone)
    stamps, codes = to_utc(clock.wall, clock.offsets, clock.codes, rows.series, zone)
    skipped = np.isnat(stamps)
    if not skipped.any():
        return stamps, codes
    if (wrong := skipped[codes] & rows.observed()).any():
        time = clock.wall[clock.codes[wrong.argmax()]].astype("M8[m]")
        raise UserError(
            f"{rows.where(wrong.argmax())}: {time} does not exist in {zone}, where the clocks went forward. "
            "If the stamps ignore summer time, give a fixed offset, such as `timezone: UTC`.",
            "data.timezone",
        )
    # A blank row for the hour that never was joins the step an hour before it.
    earlier = np.where(skipped[: len(clock.wall)], clock.wall - np.timedelta64(1, "h"), clock.wall)
    none = np.zeros(0, np.int32)
    filled, _ = to_utc(earlier, clock.offsets, none, none, zone)
    return np.where(skipped, np.resize(filled, len(stamps)), stamps), codes


def _without(rows: Rows, closed: Flags, grid: TimeGrid, notes: list[str]) -> Rows:
    lost = closed & rows.observed()
    where = rows.where(lost.argmax() if lost.any() else 0)
    if lost.any() and grid.frequency.endswith("B"):
        remedy = "Remove it, or run with `frequency: D`."
        raise UserError(
            f"{where} falls on a weekend, but the steps are business days. {remedy}", "data.frequency"
        )
    if closed.all():
        remedy = "To forecast such times, run with other hours in `open`, or with `gaps: mask`."
        raise UserError(f"every row falls at a closed time (first: {where}). {remedy}", "data.open")
    if lost.any():
        count = plural(lost.sum(), "row")
        notes.append(f"Left out {count} at times that are usually closed (first: {where}); see `open`.")
    return rows.filter(~closed)


def _place_in_order(rows: Rows, grid: TimeGrid, settings: DataSettings) -> tuple[Rows, Timeline]:
    steps = pd.Series(rows.series).groupby(rows.series).cumcount().to_numpy()
    if grid.open and settings.start:  # it may start in mid-cycle
        steps = steps + grid.first_step_from(settings.start)
    if not settings.end:
        return rows, Timeline(grid, steps)
    keep = steps <= grid.last_step_until(settings.end)
    if not keep.any():
        raise UserError("`end` lies before `start`.", "data.end")
    return rows.filter(keep), Timeline(grid, steps[keep])


def after_saved(rows: Rows, timeline: Timeline, saved: Dataset) -> Timeline:
    """Rows without times follow the last observation, unless they start with the saved history again."""
    old = pd.Index(saved.series).get_indexer(pd.Index(rows.names))
    first, stop = saved.steps[saved.starts], saved.steps[saved.observed[1] - 1] + 1
    series, steps = old[rows.series], timeline.steps
    overlap = (series >= 0) & (steps >= first[series]) & (steps < stop[series])
    places = np.minimum(saved.rows_at(series[overlap], steps[overlap]), len(saved.steps) - 1)
    same = np.isclose(next(iter(rows.targets.values()))[overlap], saved.values[places, 0], equal_nan=True)
    if overlap.sum() == (stop - first)[old[old >= 0]].sum() and same.sum() >= 0.9 * len(same):
        return timeline
    return replace(
        timeline, steps=steps - steps.min() + np.where(old >= 0, stop[old], stop.max())[rows.series]
    )
