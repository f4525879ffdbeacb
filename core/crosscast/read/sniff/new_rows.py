"""The columns of new rows, which need not be those that the run was trained on."""

import json

from crosscast.dataset import Dataset
from crosscast.dataset.names import series_name
from crosscast.experiment.schema import DataSettings
from crosscast.read.headings import match_name, named_columns
from crosscast.read.sniff.roles import measurements
from crosscast.read.sniff.time_columns import find_time_columns
from crosscast.read.sniff.time_format import time_kind
from crosscast.read.specification import Earlier
from crosscast.read.table import Table


def resolve_new(tables: list[Table], settings: DataSettings, earlier: Earlier) -> DataSettings:
    """The run's settings, with these rows' time columns and a wide table's columns."""
    settings = settings.model_copy(update={"time": _time_columns(tables[0], settings, earlier) or False})
    if settings.wide and settings.target == ["all"]:
        return settings.model_copy(update={"target": _wide_targets(tables, earlier.data, settings)})
    return settings


def _time_columns(table: Table, settings: DataSettings, earlier: Earlier) -> list[str]:
    named = list(settings.time or ())
    if all(match_name(name, table.columns) for name in named) if named else earlier.data.grid.unit == "row":
        return named
    taken = {
        match_name(name, table.columns)
        for role, name in named_columns(settings)
        if role in ("target", "series")
    }
    if not named and earlier.form:  # `time: false` has overruled the columns that the run had.
        taken |= {match_name(name, table.columns) for name in earlier.form.layout.columns}
    found = find_time_columns(table, [name for name in table.columns if name not in taken], None)
    if named:
        return found or [table.find(name, "time") for name in named]
    # The run's rows were dated by `start`. New ones may bring dates of their own.
    return found if found and time_kind(table, found[0], None) in ("date", "number") else []


def _wide_targets(tables: list[Table], saved: Dataset, settings: DataSettings) -> list[str]:
    known = list(dict.fromkeys(_wide_columns(saved)))
    for table in tables:
        names = [*known, *(name for role, name in named_columns(settings) if role != "target")]
        taken = {match_name(name, table.columns) for name in names}
        known += measurements(table, [name for name in table.columns if name not in taken])
    return known


def _wide_columns(saved: Dataset) -> list[str]:
    """The column that each series came from."""
    if not saved.keys:
        return list(saved.series)
    keys = zip(*saved.keys.values(), strict=True)
    tails = [name[len(series_name((*key, "x"))) - 1 :] for key, name in zip(keys, saved.series, strict=True)]
    return [json.loads(tail) if tail.startswith('"') else tail for tail in tails]
