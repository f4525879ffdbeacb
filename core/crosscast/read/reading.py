"""The steps from tables to a dataset, in order."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from crosscast.dataset import Dataset
from crosscast.errors import UserError, some
from crosscast.experiment.schema import DataSettings
from crosscast.plugins import Plugins
from crosscast.read.cells import plural
from crosscast.read.files import loading
from crosscast.read.parse.clock import Clock, settle_clock
from crosscast.read.parse.columns import Times
from crosscast.read.parse.junk import drop_summed_totals, drop_undated, drop_unordered
from crosscast.read.parse.parts import read_times
from crosscast.read.parse.rows import Rows, read_rows
from crosscast.read.parse.zones import check_zone
from crosscast.read.series.assemble import assemble, trim
from crosscast.read.series.checks import refuse_respelled, refuse_strays
from crosscast.read.series.markers import refuse_markers
from crosscast.read.series.saved import after_saved
from crosscast.read.series.timeline import Timeline, place_counted, place_dated, place_in_order
from crosscast.read.sniff.across import unpivot
from crosscast.read.sniff.roles import resolve, with_columns
from crosscast.read.table import Table, filter_tables, with_rows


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
    return read_tables(load_tables(settings, plugins, frame, notes), settings, notes)


def load_tables(
    settings: DataSettings,
    plugins: Plugins,
    frame: pd.DataFrame | None,
    notes: list[str],
    whole: bool = False,
) -> list[Table]:
    """`whole` loads the columns that have no role too."""
    return [unpivot(table, settings, notes) for table in loading.load_tables(settings, plugins, frame, whole)]


def read_tables(
    tables: list[Table], settings: DataSettings, notes: list[str], saved: Dataset | None = None
) -> Reading:
    """Empties `tables`, so that their text is freed before the dataset is built."""
    if settings.timezone:
        check_zone(settings.timezone)
    # `all` is kept for a wide table, whose new rows may bring new columns.
    found: dict[str, Any] = {"target": ["all"]} if settings.wide and settings.target == ["all"] else {}
    settings = settings if saved else resolve(tables[0], settings, notes)
    source = some(table.name for table in tables)
    tables[:] = [with_columns(drop_summed_totals(table, settings, notes), settings) for table in tables]
    if settings.time:
        clock = _read_clock(tables, settings, saved, notes)
        count, found["time_format"] = len(clock.codes), clock.time_format
        rows, timeline = _read_timed(tables, clock, settings, saved, notes)
        del clock
    else:
        tables[:] = with_rows([drop_unordered(table, settings, notes) for table in tables])
        count = sum(map(len, tables))
        rows, timeline = _read_ordered(tables, settings, saved, notes)
    tables.clear()
    pa.default_memory_pool().release_unused()

    for name, values in (rows.targets | rows.covariates).items():
        if name not in rows.categories and name not in settings.static:
            refuse_markers(name, values, rows.series, settings)
    refuse_strays(timeline.steps, timeline.grid, rows, saved.steps if saved else None)
    if settings.time and not saved:
        refuse_respelled(rows, timeline.steps)
    if settings.wide:
        rows, timeline = rows.melted(), timeline.repeated(len(rows.targets))
    if saved and not settings.time:
        timeline = after_saved(rows, timeline, saved, settings)
    whole = assemble(rows, timeline, settings, saved, notes)
    del rows, timeline

    dataset = trim(whole, notes)
    if dataset.grid.unit != "row":
        found["frequency"] = dataset.grid.frequency
    span, missing = _coverage(whole, dataset, notes)
    origin = f"Read {plural(count, 'row')} from {source}" + (". With the run's own rows" if saved else "")
    summary = f"{origin}: {_summary(dataset, settings, span, missing)}."
    return Reading(dataset, count, settings.model_copy(update=found), summary, notes, span, missing)


def _read_clock(
    tables: list[Table], settings: DataSettings, saved: Dataset | None, notes: list[str]
) -> Clock:
    """Also takes the rows that have no time out of `tables`."""
    pairs = [drop_undated(table, _read_times(table, settings, saved), settings, notes) for table in tables]
    tables[:] = with_rows([table for table, _ in pairs])
    return settle_clock(tables, [times for table, times in pairs if len(table)], settings, saved, notes)


def _read_times(table: Table, settings: DataSettings, saved: Dataset | None) -> Times:
    """New rows may be spelled in any way; an order of day and month is then only a hint."""
    names, time_format = list(settings.time or ()), settings.time_format
    if (
        saved
        and time_format
        and (time_format.startswith(("%d", "%m", "%y/")) or table.cell(names[0], 0)[4:5] == "-")
    ):
        times = read_times(table, names, None)
        if not times.counted and np.isnat(times.wall).mean() < 0.5:
            return times
    return read_times(table, names, time_format, counted=saved is not None and saved.grid.unit == "row")


def _read_timed(
    tables: list[Table], clock: Clock, settings: DataSettings, saved: Dataset | None, notes: list[str]
) -> tuple[Rows, Timeline]:
    if settings.start or settings.end:
        keep = clock.within_span(settings)
        clock, tables[:] = clock.compact(keep), filter_tables(tables, keep)
    rows = read_rows(tables, settings, saved, notes)
    tables.clear()
    if clock.counted:
        return rows, place_counted(clock, settings, saved)
    return rows, place_dated(clock, rows, settings, saved, notes)


def _read_ordered(
    tables: list[Table], settings: DataSettings, saved: Dataset | None, notes: list[str]
) -> tuple[Rows, Timeline]:
    rows = read_rows(tables, settings, saved, notes)
    timeline = place_in_order(rows, settings, saved)
    if not settings.end:
        return rows, timeline
    keep = timeline.steps <= timeline.grid.last_step_until(settings.end)
    if not keep.any():
        raise UserError("`end` lies before `start`.", "data.end")
    rows = read_rows(filter_tables(tables, keep), settings, saved, [])
    return rows, replace(timeline, steps=timeline.steps[keep])


def _coverage(whole: Dataset, dataset: Dataset, notes: list[str]) -> tuple[tuple[int, int], int]:
    kept = pd.Index(whole.series).isin(dataset.series)
    steps = int((whole.stops - whole.starts)[kept].sum() - (dataset.stops - dataset.observed[1]).sum())
    missing = steps - int(np.count_nonzero(~np.isnan(dataset.values).all(axis=1)))
    if 2 * missing > steps:
        notes.append("Most steps have no value. If that is not so, see `gaps` and `frequency`.")
    return (int(whole.steps[whole.starts[kept]].min()), dataset.last_step), missing


def _summary(dataset: Dataset, settings: DataSettings, span: tuple[int, int], missing: int) -> str:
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
    return f"{what}, {when}{by}{gaps}"
