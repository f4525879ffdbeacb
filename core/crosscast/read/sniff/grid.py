"""The grid under the rows, and how finer rows fill its steps."""

from dataclasses import replace

import numpy as np

from crosscast.arrays import Ints
from crosscast.dataset import TimeGrid
from crosscast.dataset.bins import Cadence
from crosscast.dataset.grid import DAY_TICKS, Stamps, wall_clock
from crosscast.errors import UserError
from crosscast.experiment.schema import DataSettings
from crosscast.read.parse.clock import Clock
from crosscast.read.parse.rows import Rows
from crosscast.read.series.gaps import omits_zeros
from crosscast.read.series.part_periods import find_cadence
from crosscast.read.series.timeline import Timeline, instants
from crosscast.read.sniff.frequency import (
    JANUARY_WEEKS,
    TICKS,
    Frequency,
    Spacing,
    infer_frequency,
    parse_frequency,
)
from crosscast.read.sniff.gridding import grid_from, lay_grid
from crosscast.read.sniff.opening_hours import with_found_hours, with_stated_hours


def sniff_grid(rows: Rows, settings: DataSettings) -> TimeGrid:
    if rows.clock and not rows.clock.counted:
        return _dated_grid(rows, rows.clock, settings)
    if settings.open and (rows.clock or settings.frequency == "auto"):
        raise UserError("opening hours need dates, and these rows have none.", "data.open")
    return _counted_grid(rows.clock, settings) if rows.clock else _stated_grid(settings)


def _dated_grid(rows: Rows, clock: Clock, settings: DataSettings) -> TimeGrid:
    stamps = clock.local()
    spacing = Spacing.of(stamps, clock.codes, rows.series)
    frequency = _frequency(spacing, settings, rows)
    if settings.open:
        grid = with_stated_hours(lay_grid(_every_day(frequency), stamps, spacing), settings.open)
    elif settings.gaps in ("auto", "ignore"):
        # A count that is seldom above 0 is still a count, and no exception.
        observed, exceptions = _observed(rows, stamps, clock.codes), settings.aggregate != "count"
        grid = _open_grid(frequency, stamps, spacing, observed, exceptions)
    else:
        grid = lay_grid(frequency, stamps, spacing)
    if (
        clock.zone
        and grid.within_day
        and (grid.open or _keeps_to_local_hours(grid, frequency, stamps, spacing))
    ):
        grid = replace(grid, on_wall_clock=True)
    elif clock.zone and grid.within_day:
        stamps, codes = instants(rows, clock)
        first = stamps.min(keepdims=True)
        shift = int((wall_clock(first, clock.zone) - first).view(np.int64)[0])
        grid = lay_grid(frequency, stamps, Spacing.of(stamps, codes, rows.series), shift)
    return replace(grid, timezone=clock.zone)


def _keeps_to_local_hours(grid: TimeGrid, frequency: Frequency, stamps: Stamps, spacing: Spacing) -> bool:
    """Shifts of several hours start at the same local times all year, which are not regular in UTC."""
    on_grid = np.mean(grid.stamps(grid.steps(stamps)) == stamps) > 0.99
    return grid.size > TICKS["h"] and (spacing.is_finer_than(frequency) or bool(on_grid))


def _every_day(frequency: Frequency) -> Frequency:
    return Frequency("tick", DAY_TICKS) if frequency == Frequency("business_day") else frequency


def _open_grid(
    frequency: Frequency, stamps: Stamps, spacing: Spacing, observed: Stamps, exceptions: bool
) -> TimeGrid:
    grid = lay_grid(_every_day(frequency), stamps, spacing)
    grid = grid if grid.open else with_found_hours(grid, observed, exceptions)
    # Business days need no proof that weekends are closed, but a shorter week does.
    is_business = frequency.unit == "business_day" and not 0 < len(grid.slots) < 5
    return lay_grid(frequency, stamps, spacing) if is_business else grid


def _observed(rows: Rows, stamps: Stamps, codes: Ints) -> Stamps:
    observed = rows.observed()
    return stamps if observed.all() else stamps[np.bincount(codes[observed], minlength=len(stamps)) > 0]


def _frequency(spacing: Spacing, settings: DataSettings, rows: Rows) -> Frequency:
    found = infer_frequency(spacing)
    if settings.frequency != "auto":
        stated = parse_frequency(settings.frequency)
        # Like a week's day, the days of half months are those that the rows show.
        return found if found and found.days and found.unit == stated.unit else stated
    if settings.weeks == "january" and not (found and found.days):
        return JANUARY_WEEKS
    if found:
        return found
    file = rows.source(0)[0]
    if not len(spacing.before):
        raise UserError(f"all rows of {file} have the same time; a forecast needs a history.", "data.time")
    raise UserError(
        f"the times in {file} come at no regular interval. Bin them, as with `frequency: D` and "
        "`aggregate: sum` (or mean, or count).",
        "data.frequency",
    )


def _counted_grid(clock: Clock, settings: DataSettings) -> TimeGrid:
    if settings.frequency != "auto":
        problem = "the time column holds step numbers. To give the rows dates, set `time: false` and `start`."
        raise UserError(problem, "data.frequency")
    counts = clock.wall.view(np.int64)
    size = max(int(np.gcd.reduce(counts - counts[0])), 1)
    return TimeGrid("row", size=size, lead=int(counts[0] % size))


def _stated_grid(settings: DataSettings) -> TimeGrid:
    """For rows that only have their order."""
    if settings.frequency == "auto":
        if settings.start or settings.end:
            problem = "rows without times need a `frequency` beside `start` to get dates."
            raise UserError(problem, "data.frequency")
        return TimeGrid("row")
    if settings.start is None:
        raise UserError("rows without times need the first row's date in `start` too.", "data.frequency")
    if not settings.open:
        return grid_from(settings.frequency, settings.start, settings.timezone)
    grid = with_stated_hours(grid_from(settings.frequency, settings.start, None), settings.open)
    return replace(grid, timezone=settings.timezone, on_wall_clock=True)


def sniff_cadence(rows: Rows, timeline: Timeline, settings: DataSettings) -> Cadence | None:
    """None unless the rows are finer than the grid, and are summed, averaged or counted."""
    grid, stamps, codes = timeline.grid, timeline.stamps, timeline.codes
    if settings.aggregate in ("auto", "last") or stamps is None or codes is None:
        return None
    spacing, observed = Spacing.of(stamps, codes, rows.series), _observed(rows, stamps, codes)
    start, stop = grid.bounds(np.zeros(1, int))
    if not len(observed) or not spacing.is_finer_than(
        Frequency("tick", int((stop - start).view(np.int64)[0]))
    ):
        return None
    source = None
    if settings.gaps != "zero" and settings.aggregate != "count" and (frequency := infer_frequency(spacing)):
        source = _open_grid(frequency, stamps, spacing, observed, exceptions=True)
        values = next(iter(rows.targets.values()))
        if settings.aggregate == "sum" and omits_zeros(
            rows.series, source.steps(stamps)[codes], values, source
        ):
            source = None
    return find_cadence(grid, observed, source)
