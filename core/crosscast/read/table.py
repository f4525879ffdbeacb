"""One file or DataFrame as named Arrow columns that remember where each row came from."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from glob import glob
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crosscast.arrays import Flags
from crosscast.errors import UserError, suggest
from crosscast.experiment.schema import DataSettings
from crosscast.plugins import Plugins
from crosscast.read.cells import Column, as_text, is_text, tidy


@dataclass(frozen=True)
class Table:
    name: str
    columns: dict[str, Column]
    rows: "pd.Index[Any]"
    """What to call each row in a message."""
    hints: dict[Any, Any]
    """The reader's `DataFrame.attrs`: the separator, and the decimal mark of the other columns."""

    def __len__(self) -> int:
        return len(self.rows)

    def where(self, row: int | np.integer[Any]) -> str:
        return f"{self.name}, row {self.rows[int(row)]}"

    def cell(self, name: str, row: int | np.integer[Any]) -> str:
        return tidy(as_text(self.columns[name][int(row)].as_py()))

    def filter(self, keep: Flags) -> "Table":
        if keep.all():
            return self
        columns = {name: column.filter(keep) for name, column in self.columns.items()}
        return replace(self, columns=columns, rows=self.rows[keep])


def find_files(patterns: Iterable[str]) -> list[Path]:
    paths: list[Path] = []
    for pattern in patterns:
        path = Path(pattern)
        found = [path] if path.exists() else _matches(path)
        if not found:
            near = suggest(path.name, (each.name for each in path.parent.glob("*") if each.is_file()))
            raise UserError(f'no file "{pattern}". {near}'.strip(), "data.path")
        if found == [path] and path.is_dir():
            raise UserError(
                f'"{pattern}" is a folder. Name a file, or several: {path / "*.csv"}', "data.path"
            )
        paths += found
    if not paths:
        raise UserError("name the file to read.", "data.path")
    return list(dict.fromkeys(paths))


def _matches(pattern: Path) -> list[Path]:
    # The folders that exist are taken literally, since their names may hold [ and ].
    folder = next((parent for parent in pattern.parents if parent.is_dir()), Path())
    names = glob(str(pattern.relative_to(folder)), root_dir=folder, recursive=True)  # noqa: PTH207
    paths = (folder / name for name in sorted(names))
    return [path for path in paths if path.is_file() and not path.name.startswith("~$")]


def load_table(path: Path, settings: DataSettings, plugins: Plugins) -> Table:
    readers = plugins["reader"]
    suffix = path.suffix.lower()
    reader = readers.get(suffix if suffix in readers.offers else ".csv", "data.path")
    try:
        frame = reader(path, settings)
    except UserError:
        raise
    except Exception as error:
        # Each library, and each plugin, has its own exceptions for a damaged file.
        raise UserError(f"{path.name} could not be read: {error}", "data.path") from error
    return from_frame(frame, path.name)


def from_frame(frame: pd.DataFrame, name: str = "the DataFrame") -> Table:
    if not isinstance(frame, pd.DataFrame):
        raise UserError(f"the data must be a pandas DataFrame, not {type(frame).__name__}.")
    index = frame.index
    headings = [" ".join(map(str, each)) if isinstance(each, tuple) else str(each) for each in frame.columns]
    columns: list[Any] = [frame.iloc[:, position] for position in range(len(headings))]
    for position, level in reversed(list(enumerate(index.names))):
        values = index.get_level_values(position)
        if (level is not None or not pd.api.types.is_numeric_dtype(values)) and str(level) not in headings:
            unnamed = "time" if isinstance(values, pd.DatetimeIndex | pd.PeriodIndex) else "index"
            headings.insert(0, str(level) if level is not None else unnamed)
            columns.insert(0, values)
    rows = index if pd.api.types.is_integer_dtype(index) else pd.RangeIndex(len(index))
    named = dict(zip(unique_names(headings), map(_to_arrow, columns), strict=True))
    return Table(name, named, rows, frame.attrs)


def unique_names(headings: Iterable[str]) -> list[str]:
    """Headings on one line each; blank and repeated ones get their position."""
    names: dict[str, None] = {}
    for position, heading in enumerate(headings, 1):
        name = " ".join(tidy(heading).splitlines()) or f"column {position}"
        names[f"{name} (column {position})" if name in names else name] = None
    return list(names)


def _to_arrow(values: Any) -> Column:
    if isinstance(values.dtype, pd.PeriodDtype):
        values = pd.PeriodIndex(values).to_timestamp()
    try:
        mixed = values.dtype == object and pd.api.types.infer_dtype(values) != "string"
        array = None if mixed else pa.array(values, from_pandas=True)
    except (pa.ArrowException, TypeError):
        array = None
    if array is None:
        array = pa.array(["" if value is pd.NA else as_text(value) for value in values], pa.string())
    column = array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_null(column.type) or column.type == pa.string_view():
        column = column.cast(pa.string())
    return pc.fill_null(column, "") if is_text(column) and column.null_count else column
