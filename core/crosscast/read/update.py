"""New rows for a saved dataset."""

from typing import Any

import pandas as pd

from crosscast.errors import UserError
from crosscast.experiment.schema import DataSettings
from crosscast.plugins import Plugins
from crosscast.read.files.loading import load_tables
from crosscast.read.reading import Reading, read_tables
from crosscast.read.series.markers import refuse_markers
from crosscast.read.specification import Earlier

FILE_KEYS: dict[str, Any] = {
    "separator": None,
    "decimal": None,
    "encoding": None,
    "sheet": None,
    "columns": [],
}
"""The settings that describe how one file was saved, and not the data in it."""


def read_update(
    earlier: Earlier, settings: DataSettings, plugins: Plugins, frame: pd.DataFrame | None = None
) -> Reading:
    """The run's data with the rows in `settings.path`, or in `frame`, laid over it."""
    as_saved = settings.model_copy(update={"end": None})
    attempts = [as_saved]
    if any(getattr(settings, key) for key in FILE_KEYS):
        # A header, where the new file has one, says more than names given for a file without.
        attempts.insert(0 if settings.columns else 1, as_saved.model_copy(update=FILE_KEYS))
    errors = []
    for attempt in attempts:
        try:
            return _read_over(earlier, attempt, plugins, frame)
        except UserError as error:
            errors.append(error)
    raise errors[attempts.index(as_saved)]


def _read_over(
    earlier: Earlier, settings: DataSettings, plugins: Plugins, frame: pd.DataFrame | None
) -> Reading:
    reading = read_tables(load_tables(settings, plugins, frame, known=earlier.data.keys), settings, earlier)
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
