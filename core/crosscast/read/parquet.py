"""Parquet files."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from crosscast.experiment.schema import DataSettings
from crosscast.read.columns import needed_columns
from crosscast.read.layout import HEAD
from crosscast.read.table import from_frame, unique_names


def read_parquet(path: Path, settings: DataSettings) -> pd.DataFrame:
    with pyarrow.parquet.ParquetFile(path) as file:
        head = next(file.iter_batches(HEAD), file.schema_arrow.empty_table())
        table = from_frame(_to_frame(head), path.name)
        needed = needed_columns(table, settings)
        stored = file.schema_arrow.names
        columns = [name for name, shown in zip(stored, unique_names(stored), strict=True) if shown in needed]
        frame = _to_frame(file.read(columns, use_pandas_metadata=True))
    frame.attrs = {"names": list(table.columns)}
    return frame


def _to_frame(table: pa.Table | pa.RecordBatch) -> pd.DataFrame:
    # Text stays in Arrow: as Python objects it would take several times the memory.
    return table.to_pandas(
        types_mapper={kind: pd.ArrowDtype(kind) for kind in (pa.string(), pa.large_string())}.get
    )
