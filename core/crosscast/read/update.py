"""New rows for a saved dataset, and the form that asks for future covariates."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from crosscast.dataset import Dataset
from crosscast.errors import UserError
from crosscast.experiment.schema import DataSettings
from crosscast.plugins import Plugins
from crosscast.read.headings import match_name, named_columns
from crosscast.read.reading import Reading, load_tables, read_tables
from crosscast.read.series.markers import refuse_markers
from crosscast.read.series.saved import saved_keys
from crosscast.read.sniff.roles import measurements
from crosscast.read.sniff.time_columns import find_time_columns
from crosscast.read.table import Table

FILE_KEYS: dict[str, Any] = {
    "separator": None,
    "decimal": None,
    "encoding": None,
    "sheet": None,
    "columns": [],
}
"""The settings that describe how one file was saved, and not the data in it."""


def read_update(
    saved: Dataset, settings: DataSettings, plugins: Plugins, frame: pd.DataFrame | None = None
) -> Reading:
    """`saved` with the rows in `settings.path`, or in `frame`, laid over it. A blank cell erases nothing."""
    as_saved = settings.model_copy(update={"end": None, "start": settings.start if settings.time else None})
    attempts = [as_saved]
    if any(getattr(settings, key) for key in FILE_KEYS):
        # A header, where the new file has one, says more than names given for a file without.
        attempts.insert(0 if settings.columns else 1, as_saved.model_copy(update=FILE_KEYS))
    errors = []
    for attempt in attempts:
        try:
            return replace(_read_over(saved, attempt, plugins, frame), settings=settings)
        except UserError as error:
            errors.append(error)
    raise errors[attempts.index(as_saved)]


def _read_over(
    saved: Dataset, settings: DataSettings, plugins: Plugins, frame: pd.DataFrame | None
) -> Reading:
    notes: list[str] = []
    tables = load_tables(settings, plugins, frame, notes)
    found: dict[str, Any] = {"time": _time_columns(tables[0], settings)}
    if settings.wide:
        found["target"] = _wide_targets(tables, saved, settings.model_copy(update=found))
    settings = settings.model_copy(update=found)
    tables[:] = [_with_blanks(table, settings) for table in tables]
    reading = read_tables(tables, settings, notes, saved)
    dataset = reading.dataset
    # A few new rows cannot show that -9999 is out of place; beside the history they can.
    series = dataset.series_of(np.arange(len(dataset.steps)))
    columns = dict(zip(dataset.targets, dataset.values.T, strict=True)) if not settings.wide else {}
    columns |= {
        each.name: each.values for each in dataset.covariates if each.role != "static" and not each.categories
    }
    for name, values in columns.items():
        refuse_markers(name, values, series, settings)
    return reading


def _time_columns(table: Table, settings: DataSettings) -> list[str] | bool:
    if not settings.time or all(match_name(name, table.columns) for name in settings.time):
        return settings.time or False
    taken = {
        match_name(name, table.columns)
        for role, name in named_columns(settings)
        if role in ("target", "series")
    }
    found = find_time_columns(table, [name for name in table.columns if name not in taken], None)
    return found or [table.find(name, "time") for name in settings.time]


def _wide_targets(tables: list[Table], saved: Dataset, settings: DataSettings) -> list[str]:
    known = list(dict.fromkeys(key[-1] for key in saved_keys(saved, settings)))
    if settings.target != ["all"]:
        return settings.target
    for table in tables:
        names = [*known, *(name for role, name in named_columns(settings) if role != "target")]
        taken = {match_name(name, table.columns) for name in names}
        known += measurements(table, [name for name in table.columns if name not in taken])
    return known


def _with_blanks(table: Table, settings: DataSettings) -> Table:
    """A target or covariate that the new rows leave out is blank, as long as they bring some other."""
    optional = [(role, name) for role, name in named_columns(settings) if role not in ("time", "series")]
    absent = [name for _, name in optional if not match_name(name, table.columns)]
    if len(absent) == len(optional):
        role, name = optional[0]
        table.find(name, role)
    blank = pa.chunked_array([pa.repeat("", len(table))])
    return replace(table, columns=table.columns | dict.fromkeys(absent, blank))


def future_table(
    dataset: Dataset, settings: DataSettings, horizon: int, covariates: Sequence[str]
) -> pd.DataFrame:
    """The `horizon` steps after each series' last observation, with the covariates as far as known."""
    dataset = dataset.extended(horizon)
    rows = dataset.ahead(dataset.observed[1] - 1, horizon).ravel()
    series, steps = dataset.series_of(rows), dataset.steps[rows]
    table: dict[str, Any] = {name: np.array(keys, object)[series] for name, keys in dataset.keys.items()}
    # The series of a wide table share their rows.
    repeated = pd.DataFrame(dict(enumerate([*table.values(), steps]))).duplicated()
    if settings.time:
        name = settings.time[0] if len(settings.time) == 1 else "timestamp"
        table[name] = dataset.grid.times(steps).astype(str).to_numpy()
    for each in dataset.covariates:
        if each.name in covariates and each.name not in table:
            values = pd.Series(each.values[series if each.role == "static" else rows])
            if each.categories is not None:
                values = values.map(dict(enumerate(each.categories)))
            elif settings.decimal == ",":
                values = values.map(lambda value: str(value).replace(".", ","), na_action="ignore")
            table[each.name] = values
    return pd.DataFrame(table, repeated.index)[~repeated].reset_index(drop=True)
