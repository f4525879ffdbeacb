"""What each table of a run folder must hold. People open them in spreadsheets, which save them otherwise."""

from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from crosscast.dataset import TimeGrid
from crosscast.errors import some
from crosscast.store.files import TEXT_COLUMNS
from crosscast.store.manifest import JOB_COLUMNS, Manifest

COUNTS = ("seed", "fold", "n", "step", "steps", "epoch")
TIMES = ("origin", "time")
FORECAST_COLUMNS = [*JOB_COLUMNS, "series", "target", *TIMES, "step", "forecast"]
TOTAL_COLUMNS = [*JOB_COLUMNS, "series", "target", "origin", "steps", "forecast"]


def expected_columns(file: str, manifest: Manifest) -> list[str]:
    """A table of forecasts also has a column for each quantile."""
    scores, point = ["n", *manifest.metrics], ["point"] * (manifest.format_version > 1)
    return {
        "metrics.csv": [*JOB_COLUMNS, *scores, "train_seconds", *point],
        "metrics_by_series.csv": [*JOB_COLUMNS, "series", "target", *scores],
        "metrics_by_step.csv": [*JOB_COLUMNS, "step", *scores],
        "metrics_by_level.csv": [*JOB_COLUMNS, "level", *scores, "unreconciled"],
        "metrics_by_group.csv": [*JOB_COLUMNS, "by", "group", *scores],
        "metrics_of_totals.csv": [*JOB_COLUMNS, "steps", *scores],
        "totals.csv": TOTAL_COLUMNS,
        "predictions_of_totals.parquet": [*TOTAL_COLUMNS, "actual"],
        "track.csv": [*FORECAST_COLUMNS, "actual", "point"],
        "history.csv": [*JOB_COLUMNS, "epoch", "step", "seconds", "train_loss", "validation_loss"],
        "importance.csv": [*JOB_COLUMNS, "covariate", "score", "shuffled", "worsening"],
        "forecast.csv": [*FORECAST_COLUMNS, *point],
        "alerts.csv": ["series", "time", "kind", "detail"],
        "predictions.parquet": [*FORECAST_COLUMNS, "actual", *point],
        "data/fitted.parquet": [*FORECAST_COLUMNS, "actual"],
        "data/losses.csv": [*JOB_COLUMNS, "step", "loss"],
    }[file]


def require_columns(table: pd.DataFrame, columns: Iterable[str]) -> None:
    if missing := [f'"{name}"' for name in columns if name not in table]:
        raise ValueError(f"it lacks the column{'s' * (len(missing) > 1)} {some(missing)}")


def with_numbers(table: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """Columns that the user added are left as they are."""
    curves = [name for name in table.columns if name.startswith("validation_")]
    for name in (each for each in dict.fromkeys([*columns, *curves]) if each not in (*TEXT_COLUMNS, *TIMES)):
        table[name] = _numbers(table[name], whole=name in COUNTS)
    return table


def times(column: pd.Series[str], grid: TimeGrid) -> pd.Series[pd.Timestamp] | pd.Series[float]:
    if not grid.seconds:
        return _numbers(column, whole=True)
    # Arrow has recognised the usual spellings: a spreadsheet's day count is a number, a lost offset is naive.
    wrong = column.dtype.kind in "if" or (bool(grid.timezone) and pd.api.types.is_datetime64_dtype(column))
    given = column.astype(str) if wrong else column
    found = pd.to_datetime(given, utc=bool(grid.timezone), format="ISO8601", errors="coerce")
    _refuse(column, found.isna() | wrong, "a time as Crosscast writes it")
    found = found.dt.tz_convert(grid.timezone) if grid.timezone else found
    return found.astype(grid.times(np.zeros(1, int)).dtype)


def require_names(column: pd.Series[str], names: Collection[str]) -> None:
    """A spreadsheet turns 007 into 7, and MAR1 into a date."""
    _refuse(column, ~column.isin(names), f"a {column.name} of this run")


def _numbers(column: pd.Series[str], whole: bool) -> pd.Series[float]:
    if column.dtype.kind not in "if":  # Arrow met a cell that is no number
        _refuse(
            column, pd.to_numeric(column.astype(str), errors="coerce").isna() & (column != ""), "a number"
        )
    numbers = pd.to_numeric(column)
    if whole:
        _refuse(column, numbers % 1 != 0, "a whole number")
    return numbers.astype(int if whole else float)


def _refuse(column: pd.Series[str], wrong: pd.Series[bool], wanted: str) -> None:
    if wrong.any():
        row = int(wrong.to_numpy().argmax())
        cell = "" if pd.isna(column.iloc[row]) else column.iloc[row]
        raise ValueError(f'row {row + 2} has "{cell}" under {column.name}, which is not {wanted}')
