"""The steps from tables to a dataset, in order."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from crosscast.arrays import Flags, Ints
from crosscast.dataset import Dataset
from crosscast.errors import UserError, some
from crosscast.experiment.schema import DataSettings
from crosscast.plugins import Plugins
from crosscast.read.across import unpivot
from crosscast.read.assemble import assemble, observed_rows, saved_keys, trim
from crosscast.read.cells import plural
from crosscast.read.columns import find_column, named_columns, resolve, takes_all
from crosscast.read.date_order import FORMATS, choose_orders
from crosscast.read.junk import drop_undated, drop_unordered
from crosscast.read.markers import refuse_markers
from crosscast.read.names import join
from crosscast.read.rows import Rows, read_rows
from crosscast.read.slots import refuse_strays
from crosscast.read.table import Table, find_files, from_frame, load_table
from crosscast.read.time_columns import Times, read_times
from crosscast.read.timeline import Clock, Timeline, place_counted, place_dated, within_span
from crosscast.read.zones import check_zone, zone_from_offsets


@dataclass(frozen=True)
class Reading:
    dataset: Dataset
    rows: int
    """Data rows read."""
    settings: DataSettings
    """With what was found filled in; reading the same file with them gives the same dataset."""
    summary: str
    """One line: what was read."""
    notes: list[str]
    """What was repaired."""
    span: tuple[int, int]
    """The steps of the first row, even a blank one, and of the last observation."""
    missing: int
    """Steps without a target value, from each series' first row to its last observation."""


def read_dataset(settings: DataSettings, plugins: Plugins, frame: pd.DataFrame | None = None) -> Reading:
    """Read the files in `settings.path`, or `frame` in their place."""
    notes: list[str] = []
    tables = load_tables(settings, plugins, frame, notes)
    everything = takes_all(settings, tables[0].columns)
    found = resolve(tables[0], settings, notes)
    tables[:] = [with_columns(table, found) for table in tables]
    reading = read_tables(tables, found, notes)
    if everything and settings.wide:
        return replace(reading, settings=reading.settings.model_copy(update={"target": ["all"]}))
    return reading


def load_tables(
    settings: DataSettings, plugins: Plugins, frame: pd.DataFrame | None, notes: list[str]
) -> list[Table]:
    if frame is not None:
        tables = [from_frame(frame)]
    else:
        tables = [load_table(path, settings, plugins) for path in find_files(settings.path)]
    if not any(map(len, tables)):
        raise UserError(f"{tables[0].name} has no rows of data.", "data.path")
    return [unpivot(table, settings, notes) for table in tables if len(table)]


def with_columns(table: Table, settings: DataSettings) -> Table:
    """Only the named columns, under those names."""
    columns = {name: table.columns[find_column(table, name, role)] for role, name in named_columns(settings)}
    return replace(table, columns=columns if settings.time else table.columns | columns)


def read_tables(
    tables: list[Table], settings: DataSettings, notes: list[str], saved: Dataset | None = None
) -> Reading:
    """Empties `tables`, so that their text is freed before the dataset is built."""
    if settings.timezone:
        check_zone(settings.timezone)
    source = some(table.name for table in tables)
    if settings.time:
        rows, timeline, count, settings = _read_dated(tables, settings, saved, notes)
    else:
        rows, timeline, count = _read_ordered(tables, settings, saved, notes)
    tables.clear()
    pa.default_memory_pool().release_unused()
    for name, values in (rows.targets | rows.covariates).items():
        if name not in rows.categories and name not in settings.static:
            refuse_markers(name, values, rows.series, settings)
    refuse_strays(timeline.steps, timeline.grid, rows, saved.steps if saved else None)
    if settings.wide:
        rows, timeline = rows.melted(), timeline.repeated(len(rows.targets))
    if saved and not settings.time:
        timeline = _after_saved(rows, timeline, saved, settings)
    whole = assemble(rows, timeline, settings, saved, notes)
    del rows, timeline
    dataset = trim(whole, notes)
    if dataset.grid.unit != "row":
        settings = settings.model_copy(update={"frequency": dataset.grid.frequency})
    span, missing = _coverage(whole, dataset, notes)
    summary = _summary(dataset, settings, count, source, span, missing)
    return Reading(dataset, count, settings, summary, notes, span, missing)


def _read_dated(
    tables: list[Table], settings: DataSettings, saved: Dataset | None, notes: list[str]
) -> tuple[Rows, Timeline, int, DataSettings]:
    names = list(settings.time or ())
    pairs = [drop_undated(each, _times(each, names, settings, saved), settings, notes) for each in tables]
    tables[:], times = (
        [table for table, _ in pairs if len(table)],
        [each for table, each in pairs if len(table)],
    )
    del pairs
    if not tables:
        raise UserError("the table has no rows of data.", "data.path")
    orders = choose_orders(tables, times, names, saved, settings.time_format)
    clock, count, counted = _join_times(times, orders), sum(map(len, tables)), times[0].counted
    if saved and counted != (saved.grid.unit == "row"):
        kind = "step numbers" if saved.grid.unit == "row" else "dates"
        raise UserError(
            f'"{names[0]}" in {tables[0].name} must hold {kind}, as it did in the run.', "data.time"
        )
    zone = saved.grid.timezone if saved else settings.timezone or times[0].timezone
    if not saved and zone is None and not np.isnan(clock.offsets).all():
        zone = zone_from_offsets(clock.wall, clock.offsets, notes)
    formats = {
        FORMATS.get(order) or each.readings[order].time_format
        for each, order in zip(times, orders, strict=True)
    }
    del times
    if settings.start or settings.end:
        keep = within_span(clock, settings, zone, counted)
        clock, tables[:] = clock.compact(keep), _filter(tables, keep)
    rows = read_rows(tables, settings, saved, notes)
    tables.clear()
    if counted:
        return (
            rows,
            place_counted(clock.wall.view(np.int64)[clock.codes], rows, settings, saved),
            count,
            settings,
        )
    if not settings.time_format and len(formats) == 1:
        settings = settings.model_copy(update={"time_format": formats.pop()})
    return rows, place_dated(clock, rows, settings, zone, saved, notes), count, settings


def _times(table: Table, names: list[str], settings: DataSettings, saved: Dataset | None) -> Times:
    """New rows may be spelled in any way; an order of day and month is then only a hint."""
    if saved and settings.time_format:
        times = read_times(table, names, None)
        spelled = next(iter(times.readings.values())).wall
        is_usual = settings.time_format.startswith(("%d", "%m", "%y/"))
        if (
            (is_usual or table.cell(names[0], 0)[4:5] == "-")
            and not times.counted
            and np.isnat(spelled).mean() < 0.5
        ):
            return times
    return read_times(table, names, settings.time_format)


def _join_times(times: list[Times], orders: list[str]) -> Clock:
    spelled = [each.readings[order] for each, order in zip(times, orders, strict=True)]
    starts = np.cumsum([0, *(len(each.wall) for each in spelled)]).tolist()
    return Clock(
        join(
            [each.codes + start if start else each.codes for each, start in zip(times, starts, strict=False)]
        ),
        join([each.wall for each in spelled]),
        join([np.full(len(each.wall), np.nan) if each.offsets is None else each.offsets for each in spelled]),
    ).compact()


def _filter(tables: list[Table], keep: Flags) -> list[Table]:
    parts = np.split(keep, np.cumsum([len(table) for table in tables])[:-1])
    return [table.filter(part) for table, part in zip(tables, parts, strict=True) if part.any()]


def _read_ordered(
    tables: list[Table], settings: DataSettings, saved: Dataset | None, notes: list[str]
) -> tuple[Rows, Timeline, int]:
    tables[:] = [drop_unordered(table, settings, notes) for table in tables]
    if not (count := sum(map(len, tables))):
        raise UserError(f"{tables[0].name} has no rows of data.", "data.path")
    rows = read_rows(tables, settings, saved, notes)
    timeline = place_counted(None, rows, settings, saved)
    if settings.end:
        keep = timeline.steps <= timeline.grid.last_step_until(settings.end)
        if not keep.any():
            raise UserError("`end` lies before `start`.", "data.end")
        rows = read_rows(_filter(tables, keep), settings, saved, [])
        timeline = replace(timeline, steps=timeline.steps[keep])
    return rows, timeline, count


def _after_saved(rows: Rows, timeline: Timeline, saved: Dataset, settings: DataSettings) -> Timeline:
    """Rows without times follow the last observation, unless they start with the saved history again."""
    numbers = {key: number for number, key in enumerate(saved_keys(saved, settings))}
    old = np.array([numbers.get(key, -1) for key in rows.keys])
    first, stop = saved.steps[saved.starts], saved.steps[saved.observed[1] - 1] + 1
    series, steps = old[rows.series], timeline.steps
    overlap = (series >= 0) & (steps >= first[series]) & (steps < stop[series])
    places = np.minimum((saved.starts - first)[series[overlap]] + steps[overlap], len(saved.steps) - 1)
    same = np.isclose(next(iter(rows.targets.values()))[overlap], saved.values[places, 0], equal_nan=True)
    if overlap.sum() == (stop - first)[old[old >= 0]].sum() and same.sum() >= 0.9 * len(same):
        return timeline
    return replace(timeline, steps=steps + np.where(old >= 0, stop[old], stop.max())[rows.series])


def _coverage(whole: Dataset, dataset: Dataset, notes: list[str]) -> tuple[tuple[int, int], int]:
    kept: Ints = np.flatnonzero(np.isin(whole.series, dataset.series))
    steps = int((whole.stops - whole.starts)[kept].sum() - (dataset.stops - dataset.observed[1]).sum())
    missing = steps - int(observed_rows(dataset).sum())
    if 2 * missing > steps:
        notes.append("Most steps have no value. If that is not so, see `gaps` and `frequency`.")
    return (
        int(whole.steps[whole.starts[kept]].min()),
        int(dataset.steps[dataset.observed[1] - 1].max()),
    ), missing


def _summary(
    dataset: Dataset, settings: DataSettings, rows: int, source: str, span: tuple[int, int], missing: int
) -> str:
    grid = dataset.grid
    times = grid.times(np.array(span))
    if grid.unit == "row":
        when = f"steps {times[0]} to {times[1]}"
    else:
        start, end = (f"{time:%Y-%m-%d %H:%M}" if grid.within_day else f"{time:%Y-%m-%d}" for time in times)
        zone = f" ({grid.timezone})" if grid.timezone else ""
        when = f"frequency {grid.frequency}, from {start} to {end}{zone}"
    by = f", timed by {' + '.join(settings.time)}" if settings.time else ""
    what = f"{len(dataset.series):,} series" + ("" if settings.wide else f" of {some(dataset.targets)}")
    gaps = f"; {plural(missing, 'step')} without a value" if missing else ""
    return f"Read {plural(rows, 'row')} from {source}: {what}, {when}{by}{gaps}."
