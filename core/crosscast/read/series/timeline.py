"""Puts each row on a step of a known grid."""

from dataclasses import dataclass, replace
from functools import cached_property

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

WEEKS_OF_NEW_HOURS = 3
"""New rows at closed times in so many weeks are no exception."""


@dataclass(frozen=True)
class Timeline:
    grid: TimeGrid
    steps: Ints
    codes: Ints | None = None
    stamps: Stamps | None = None
    """With `codes`, the exact times, on the clock that the grid counts on."""

    @cached_property
    def times(self) -> Stamps:
        """That of each row."""
        assert self.stamps is not None
        return self.stamps[self.codes]

    def filter(self, keep: Flags) -> Timeline:
        return replace(self, steps=self.steps[keep], codes=None if self.codes is None else self.codes[keep])

    def repeated(self, count: int) -> Timeline:
        codes = None if self.codes is None else np.tile(self.codes, count)
        return replace(self, steps=np.tile(self.steps, count), codes=codes)


def place(
    rows: Rows, grid: TimeGrid, settings: DataSettings, saved: Dataset | None, notes: list[str]
) -> tuple[Rows, Timeline]:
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
        _report_closed(rows, closed[codes], stamps[codes], saved, notes)
        return place(rows.filter(~closed[codes]), grid, settings, saved, notes)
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


def _report_closed(rows: Rows, closed: Flags, times: Stamps, saved: Dataset | None, notes: list[str]) -> None:
    lost = closed & rows.observed()
    where = rows.where(lost.argmax() if lost.any() else 0)
    new = times[lost][saved.grid.steps(times[lost]) >= saved.last_step] if saved else times[:0]
    if closed.all() or len(np.unique(new.astype("M8[W]"))) >= WEEKS_OF_NEW_HOURS:
        others = "all rows do" if closed.all() else "others do week after week"
        problem = f"{where} falls at a time that is closed, as {others}."
        raise UserError(
            f"{problem} To forecast such times, train with them, or state them in `open`.", "data.open"
        )
    if lost.any():
        count = plural(lost.sum(), "row")
        notes.append(f"Left out {count} at times that are usually closed (first: {where}); see `open`.")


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
    first, stop = saved.steps[saved.starts], saved.last_steps + 1
    series, steps = old[rows.series], timeline.steps
    overlap = (series >= 0) & (steps >= first[series]) & (steps < stop[series])
    places = np.minimum(saved.rows_at(series[overlap], steps[overlap]), len(saved.steps) - 1)
    before = saved.values[places, 0]
    same = np.isclose(next(iter(rows.targets.values()))[overlap], before) | np.isnan(before)
    if overlap.sum() == (stop - first)[old[old >= 0]].sum() and same.sum() >= 0.9 * len(same):
        return timeline
    return replace(
        timeline, steps=steps - steps.min() + np.where(old >= 0, stop[old], stop.max())[rows.series]
    )
