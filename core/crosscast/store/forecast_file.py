"""The file of `runexp predict --out`."""

import json
import re
from collections.abc import Collection, Iterable
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import csv, parquet

from crosscast.errors import UserError
from crosscast.store.files import csv_text
from crosscast.store.manifest import JOB_COLUMNS
from crosscast.store.outputs import Output, OutputKind
from crosscast.store.workbook import is_untouched_workbook

WORKBOOK = ".xlsx"
SUFFIXES = (".csv", WORKBOOK, ".json", ".parquet")
_QUANTILE = r"q(0\.\d+|[\d.]+e-\d+)"
# Before version 0.3.0 there was no `point`.
_COLUMNS = re.compile(
    rf"{','.join(JOB_COLUMNS)},series,target,origin,(time,step|steps),forecast(,{_QUANTILE})*(,point)?"
    "(,base,change)?"
)
_TAKEN = re.compile(
    rf"{'|'.join(JOB_COLUMNS)}|series|target|origin|time|steps?|forecast|point|base|change|n|kind|detail"
    rf"|{_QUANTILE}"
)


def forecast_output(path: Path, ids: Collection[str], run: Path, inputs: Iterable[str | Path]) -> Output:
    """`ids` are the columns that may name a series of that run."""
    if path.suffix.lower() not in SUFFIXES:
        kinds = f"{', '.join(SUFFIXES[:-1])} or {SUFFIXES[-1]}"
        raise UserError(f"--out takes a {kinds} file, not {path}. Without it, the forecast is printed.")
    recognises = partial(_is_one_forecast, ids={_free(name) for name in ids})
    return Output(
        path, OutputKind("a forecast as `runexp predict` wrote it", recognises), run=run, inputs=inputs
    )


def with_ids(table: pd.DataFrame, ids: pd.DataFrame) -> pd.DataFrame:
    """With a column for each id after `series`. `ids` has the series' names for its index."""
    if list(ids) == ["series"]:
        return table
    own = ids.rename(columns=_free).reindex(table["series"]).set_axis(table.index)
    after = list(table).index("series") + 1
    return pd.concat([table.iloc[:, :after], own, table.iloc[:, after:]], axis=1)


def write_forecast(output: Output, table: pd.DataFrame) -> None:
    with output.writing() as draft:
        match output.path.suffix.lower():
            case ".parquet":
                table.to_parquet(draft)
            case ".json":
                times = {name: table[name].map(pd.Timestamp.isoformat) for name in _dated(table)}
                rows = table.assign(**times).astype(object).where(table.notna(), None).to_dict("records")
                draft.write_text(json.dumps(rows, ensure_ascii=False) + "\n", encoding="utf-8")
            case _:
                draft.write_bytes(csv_text(table).encode())


def _dated(table: pd.DataFrame) -> list[str]:
    return [name for name in table if table[name].dtype.kind == "M"]  # type: ignore[misc]


def _free(name: str) -> str:
    """An id may have the name of one of the table's own columns."""
    return f"{name}_id" if _TAKEN.fullmatch(name) else name


def _is_one_forecast(path: Path, ids: Collection[str]) -> bool:
    """A run's forecast.csv has these columns too, as has a user's archive, but they repeat each step."""
    if is_untouched_workbook(path):
        return True
    try:
        table = _read_if_forecast(path, ids)
    except ValueError, pa.ArrowException:
        return False
    if table is None:
        return False
    cells = ["series", "target", "step" if "step" in table.column_names else "steps"]
    jobs, rows = (table.group_by(each).aggregate([]).num_rows for each in (JOB_COLUMNS, cells))
    return bool(jobs <= 1 and rows == table.num_rows)


def _read_if_forecast(path: Path, ids: Collection[str]) -> pa.Table | None:
    """The columns come first, since the file may be gigabytes of something else."""

    def known(names: list[str]) -> bool:
        return bool(_COLUMNS.fullmatch(",".join(name for name in names if name.lstrip("'") not in ids)))

    with path.open("rb") as file:
        header = file.readline(100_000)
    if header.startswith(b"PAR1"):
        return parquet.read_table(path) if known(parquet.read_schema(path).names) else None
    if header.startswith(b'[{"model": '):
        rows = json.loads(path.read_bytes())
        return pa.Table.from_pylist(rows) if all(known(list(each)) for each in rows) else None
    if not known(names := csv.read_csv(pa.BufferReader(header)).column_names):
        return None
    return csv.read_csv(
        path,
        parse_options=csv.ParseOptions(newlines_in_values=True),
        convert_options=csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
