"""From the experiment's source to tables. A file is read by the plugin for its suffix."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crosscast.errors import UserError
from crosscast.experiment.schema import DataSettings
from crosscast.plugins import Plugins
from crosscast.read.files.database import read_database
from crosscast.read.files.frame import from_frame
from crosscast.read.files.paths import find_files, partitions, series_names, short_names
from crosscast.read.files.wanted import Request
from crosscast.read.headings import match_name, named_columns
from crosscast.read.sniff.kinship import FILE, refuse_different_series
from crosscast.read.table import Table, with_rows


def load_tables(
    settings: DataSettings,
    plugins: Plugins,
    frame: pd.DataFrame | None = None,
    whole: bool = False,
    known: Mapping[str, Sequence[str]] | None = None,
) -> list[Table]:
    """Those that have rows. `frame` takes the place of the source; `whole` loads columns with no role too.

    `known` has a run's values in each `series` column, if these are new rows for it.
    """
    if frame is not None:
        return with_rows([from_frame(frame)])
    if settings.url and settings.query and not settings.path:  # New files take the place of a run's database.
        return with_rows([read_database(settings.url, settings.query)])
    paths = find_files(settings.path)
    in_doubt = len(paths) > 1 and "series" not in settings.model_fields_set and not whole and known is None
    unused = "all" if whole else "naming" if in_doubt else "none"
    request = Request.model_construct(None, **dict(settings, unused=unused))
    constants = partitions(paths, [name for _, name in named_columns(settings)])
    if key := match_name(FILE, settings.series):
        names = series_names(paths, set((known or {}).get(key, ())))
        constants = [{FILE: name} | each for name, each in zip(names, constants, strict=True)]
    tables = [
        _with_constants(replace(_load_file(path, request, plugins), name=name), values)
        for path, name, values in zip(paths, short_names(paths), constants, strict=True)
    ]
    if in_doubt:
        refuse_different_series(tables, settings)
    return with_rows(tables)


def _load_file(path: Path, settings: Request, plugins: Plugins) -> Table:
    readers = plugins["reader"]
    suffix = path.suffix.lower()
    reader = readers.get(suffix if suffix in readers.offers else ".csv", "data.path")
    try:
        found = reader(path, settings)
    except UserError:
        raise
    except Exception as error:
        # Each library, and each plugin, has its own exceptions for a damaged file.
        raise UserError(f"{path.name} could not be read: {error}", "data.path") from error
    return found if isinstance(found, Table) else from_frame(found, path.name)


def _with_constants(table: Table, values: dict[str, str]) -> Table:
    """With a column for each of these, unless the file has one of that name."""
    own = table.layout.columns or table.columns
    values = {name: value for name, value in values.items() if not match_name(name, own)}
    if not values or not table.columns:
        return table
    # An empty row stays empty. In a single column, it is a missing value of the series.
    empty = table.blank_rows() & (len(own) > 1)
    added = {name: pa.chunked_array([pc.if_else(empty, "", value)]) for name, value in values.items()}
    # The first column and the last are read by their place: as the time, and as the end of the times across.
    first, *rest = table.columns.items()
    return replace(table, columns=dict([first, *added.items(), *rest]), from_path=frozenset(added))
