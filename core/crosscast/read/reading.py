"""The steps from tables to a dataset, in order."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from crosscast.dataset import Dataset
from crosscast.errors import some
from crosscast.experiment.schema import DataSettings
from crosscast.plugins import Plugins
from crosscast.read.cells import plural
from crosscast.read.files.links import read_links
from crosscast.read.files.loading import load_tables
from crosscast.read.parse.rows import parse
from crosscast.read.series.assemble import trim
from crosscast.read.series.building import build
from crosscast.read.series.checks import refuse_respelled, refuse_strays
from crosscast.read.series.excluding import without_spans
from crosscast.read.series.markers import refuse_markers
from crosscast.read.series.timeline import place
from crosscast.read.sniff.blanks import sniff_blanks
from crosscast.read.sniff.grid import sniff_cadence, sniff_grid
from crosscast.read.sniff.opening_hours import describe_hours, own_closures
from crosscast.read.sniff.tables import sniff
from crosscast.read.specification import Earlier, Specification
from crosscast.read.table import Table


@dataclass(frozen=True)
class Reading:
    dataset: Dataset
    rows: int
    """Data rows read."""
    specification: Specification
    summary: str
    """One line: what was read."""
    notes: list[str]
    """What was repaired."""
    span: tuple[int, int]
    """The steps of the first row, even a blank one, and of the last observation."""
    missing: int
    """Steps without a target value, from each series' first row to its last observation."""
    launches: Dataset | None = None
    """The plans of `Earlier.launches`."""

    @property
    def settings(self) -> DataSettings:
        """With what was found filled in; reading the same file with them gives the same dataset."""
        return self.specification.settings


def read_dataset(settings: DataSettings, plugins: Plugins, frame: pd.DataFrame | None = None) -> Reading:
    """Read the files or the database that `settings` name, or `frame` in their place."""
    return read_tables(load_tables(settings, plugins, frame), settings)


def read_tables(tables: list[Table], given: DataSettings, earlier: Earlier | None = None) -> Reading:
    """Empties `tables`, so that their text is freed before the dataset is built."""
    notes: list[str] = []
    specification, saved = sniff(tables, given, notes, earlier), earlier.data if earlier else None
    rows, settings = parse(tables, specification, notes), specification.settings
    columns = _series_columns(tables[0], settings) if settings.links and not saved else []
    tables.clear()
    pa.default_memory_pool().release_unused()
    for name, values in (rows.targets | rows.covariates).items():
        if name not in rows.categories and name not in settings.static:
            refuse_markers(name, values, rows.series, settings)

    grid = saved.grid if saved else sniff_grid(rows, settings)
    rows, timeline = place(rows, grid, settings, saved, notes)
    refuse_strays(timeline, rows, saved.steps if saved else None)
    if settings.time and not saved:
        refuse_respelled(rows, timeline.steps)
    cadence = (
        saved.bins.cadence
        if saved and saved.bins and settings.time
        else sniff_cadence(rows, timeline, settings)
    )
    found: dict[str, Any] = {"open": settings.open or describe_hours(grid)}
    found |= {} if saved else {"blanks": sniff_blanks(rows, timeline, settings, notes)}
    found |= {} if grid.unit == "row" else {"frequency": grid.frequency}
    settings, absent = (
        settings.model_copy(update=found),
        {name for each in specification.tables for name in each.absent},
    )
    whole, count = build(rows, timeline, cadence, settings, absent, saved, notes), rows.count
    del rows, timeline

    launches = None
    if earlier and earlier.launches:
        awaited = np.isin(whole.series, earlier.launches) & (whole.observed[0] == whole.observed[1])
        launches, whole = whole.select(np.flatnonzero(awaited)), whole.select(np.flatnonzero(~awaited))
    dataset = trim(whole, notes)
    dataset = replace(dataset, closures=own_closures(dataset) if settings.gaps in ("auto", "ignore") else {})
    if dataset.closures:
        notes.append(
            f"Some times of the week are now closed for {some(dataset.closures)}, and are not forecast."
        )
    span, missing = _coverage(whole, dataset, notes)
    source = some(each.name for each in specification.tables)
    origin = f"Read {plural(count, 'row')} from {source}" + (". With the run's own rows" if saved else "")
    summary = f"{origin}: {_summary(dataset, settings, span, missing)}."
    dataset = without_spans(dataset, settings.exclude, notes)
    if settings.links and not saved:
        dataset = replace(dataset, links=read_links(Path(settings.links), dataset.series, columns, notes))
    # `all` is kept for a wide table, whose new rows may bring new columns.
    settings = settings.model_copy(
        update={"target": given.target} if given.wide and given.target == ["all"] else {}
    )
    return Reading(
        dataset, count, replace(specification, settings=settings), summary, notes, span, missing, launches
    )


def _series_columns(table: Table, settings: DataSettings) -> list[str]:
    """Those of a wide table, in the file's order and with any that are headed but empty."""
    if settings.series or not settings.wide:
        return []
    targets = {table.find(name, "target"): name for name in settings.target}
    headed = (name for name in table.columns if not re.fullmatch(r"column \d+", name))
    empty = {name for name in headed if name not in targets and table.blank_rows([name]).all()}
    return [targets.get(name, name) for name in table.columns if name in targets or name in empty]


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
        hours = f" (open {', '.join(settings.open)})" if grid.cycle and settings.open else ""
        when = f"frequency {grid.frequency}{hours}, from {start} to {end}{zone}"
    by = f", timed by {' + '.join(settings.time)}" if settings.time else ""
    what = f"{len(dataset.series):,} series" + ("" if settings.wide else f" of {some(dataset.targets)}")
    gaps = f"; {plural(missing, 'step')} without a value" if missing else ""
    return f"{what}, {when}{by}{gaps}"
