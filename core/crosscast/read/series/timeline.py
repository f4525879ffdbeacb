"""Puts each row on a step of the time grid."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from crosscast.arrays import Ints
from crosscast.dataset import Dataset, TimeGrid
from crosscast.dataset.grid import DAY_TICKS, Stamps, wall_clock
from crosscast.errors import UserError
from crosscast.experiment.schema import DataSettings
from crosscast.read.cells import distinct, plural
from crosscast.read.parse.clock import Clock
from crosscast.read.parse.rows import Rows
from crosscast.read.parse.zones import to_utc
from crosscast.read.series.frequency import Frequency, Spacing, infer_frequency, parse_frequency
from crosscast.read.series.gridding import grid_from, lay_grid


@dataclass(frozen=True)
class Timeline:
    grid: TimeGrid
    steps: Ints
    codes: Ints | None = None
    stamps: Stamps | None = None
    """With `codes`, the exact times, which order the rows within a step."""
    partial: tuple[int, ...] = ()
    """Bins at either end that the rows only partly cover."""

    def repeated(self, count: int) -> "Timeline":
        codes = None if self.codes is None else np.tile(self.codes, count)
        return replace(self, steps=np.tile(self.steps, count), codes=codes)


def place_dated(
    clock: Clock, rows: Rows, settings: DataSettings, saved: Dataset | None, notes: list[str]
) -> Timeline:
    stamps, codes, zone = clock.local(), clock.codes, clock.zone
    spacing = Spacing.of(stamps, codes, rows.series)
    frequency = _frequency(spacing, settings, rows)
    shift = 0
    if zone and frequency.ticks < DAY_TICKS:
        stamps, codes = to_utc(clock.wall, clock.offsets, codes, rows.series, zone)
        stamps = _without_skipped_hour(stamps, codes, clock, rows, zone)
        spacing = Spacing.of(stamps, codes, rows.series)
        first = stamps.min(keepdims=True)
        shift = int((wall_clock(first, zone) - first).view(np.int64)[0])
    grid = saved.grid if saved else replace(lay_grid(frequency, stamps, spacing, shift), timezone=zone)
    steps = grid.steps(stamps)
    if grid.unit == "business_day" and settings.aggregate == "auto":
        _refuse_weekends(stamps, codes, rows)
    partial: tuple[int, ...] = ()
    if spacing.is_finer_than(frequency):
        partial = _partial_bins(grid, stamps) if settings.aggregate == "sum" else ()
    elif (astray := grid.stamps(steps) != stamps).any():
        moved = astray[codes]
        count, first_row = plural(moved.sum(), "stamp"), rows.where(moved.argmax())
        notes.append(f"Moved {count} onto the {grid.frequency} grid (first: {first_row}).")
    return Timeline(grid, steps[codes], codes, stamps, partial)


def _frequency(spacing: Spacing, settings: DataSettings, rows: Rows) -> Frequency:
    if settings.frequency != "auto":
        return parse_frequency(settings.frequency)
    if frequency := infer_frequency(spacing):
        return frequency
    file = rows.sources[0][0]
    if not len(spacing.before):
        raise UserError(f"all rows of {file} have the same time; a forecast needs a history.", "data.time")
    raise UserError(
        f"the times in {file} come at no regular interval. Bin them, as with `frequency: D` and "
        "`aggregate: sum` (or mean).",
        "data.frequency",
    )


def _refuse_weekends(stamps: Stamps, codes: Ints, rows: Rows) -> None:
    """Such a row would take the place of Friday's."""
    weekend = ~np.is_busday(stamps.astype("M8[D]"))
    if weekend.any() and (wrong := weekend[codes] & rows.observed()).any():
        problem = (
            "falls on a weekend, but the steps are business days. Remove it, or run with `frequency: D`."
        )
        raise UserError(f"{rows.where(wrong.argmax())} {problem}", "data.frequency")


def _without_skipped_hour(stamps: Stamps, codes: Ints, clock: Clock, rows: Rows, zone: str) -> Stamps:
    skipped = np.isnat(stamps)
    if not skipped.any():
        return stamps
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
    return np.where(skipped, np.resize(filled, len(stamps)), stamps)


def _partial_bins(grid: TimeGrid, stamps: Stamps) -> tuple[int, ...]:
    """An end bin is partial if the longest pause in the data would fit into the part that has no rows."""
    ordered = distinct(stamps)
    pause = np.diff(ordered).max()
    first, last = grid.steps(ordered[[0, -1]]).tolist()
    if last - first < 2 and np.ptp(np.diff(ordered)) > np.timedelta64(0):
        return ()
    before, after = grid.steps(np.array([ordered[0] - pause, ordered[-1] + pause])).tolist()
    return tuple({step for step, beyond in ((first, before), (last, after)) if step == beyond})


def place_counted(clock: Clock, settings: DataSettings, saved: Dataset | None) -> Timeline:
    """For rows that are numbered."""
    counts = clock.wall.view(np.int64)
    if not saved and settings.frequency != "auto":
        problem = "the time column holds step numbers. To give the rows dates, set `time: false` and `start`."
        raise UserError(problem, "data.frequency")
    size = max(int(np.gcd.reduce(counts - counts[0])), 1)
    grid = saved.grid if saved else TimeGrid("row", size=size, lead=int(counts[0] % size))
    return Timeline(grid, ((counts - grid.lead) // grid.size)[clock.codes])


def place_in_order(rows: Rows, settings: DataSettings, saved: Dataset | None) -> Timeline:
    """For rows that only have their order."""
    steps = pd.Series(rows.series).groupby(rows.series).cumcount().to_numpy()
    if saved:
        return Timeline(saved.grid, steps)
    if settings.frequency == "auto":
        if settings.start or settings.end:
            raise UserError(
                "rows without times need a `frequency` beside `start` to get dates.", "data.frequency"
            )
        return Timeline(TimeGrid("row"), steps)
    if settings.start is None:
        raise UserError("rows without times need the first row's date in `start` too.", "data.frequency")
    return Timeline(grid_from(settings.frequency, settings.start, settings.timezone), steps)
