"""New rows for a saved dataset."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from crosscast.dataset import Dataset
from crosscast.errors import UserError
from crosscast.experiment.schema import DataSettings
from crosscast.plugins import Plugins
from crosscast.read.files.loading import load_tables
from crosscast.read.reading import Reading, read_tables
from crosscast.read.series.markers import refuse_markers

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
    as_saved = settings.model_copy(update={"end": None})
    attempts = [as_saved]
    if any(getattr(settings, key) for key in FILE_KEYS):
        # A header, where the new file has one, says more than names given for a file without.
        attempts.insert(0 if settings.columns else 1, as_saved.model_copy(update=FILE_KEYS))
    errors = []
    for attempt in attempts:
        try:
            return _read_over(saved, attempt, plugins, frame)
        except UserError as error:
            errors.append(error)
    raise errors[attempts.index(as_saved)]


def _read_over(
    saved: Dataset, settings: DataSettings, plugins: Plugins, frame: pd.DataFrame | None
) -> Reading:
    reading = read_tables(load_tables(settings, plugins, frame), settings, saved)
    dataset = reading.dataset
    # A few new rows cannot show that -9999 is out of place; beside the history they can.
    series = dataset.owners
    columns = dict(zip(dataset.targets, dataset.values.T, strict=True)) if not settings.wide else {}
    columns |= {
        each.name: each.values for each in dataset.covariates if each.role != "static" and not each.categories
    }
    for name, values in columns.items():
        refuse_markers(name, values, series, settings)
    return reading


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
