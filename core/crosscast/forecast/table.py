"""Forecast arrays as the long, dated table of predictions.parquet and forecast.csv."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from crosscast.arrays import Floats, Ints
from crosscast.dataset import Dataset


def quantile_columns(levels: tuple[float, ...]) -> list[str]:
    return [f"q{level:g}" for level in levels]


def forecast_table(
    job: Mapping[str, str | int],
    data: Dataset,
    origins: Ints,
    forecast: Floats,
    levels: tuple[float, ...],
    scored: bool = False,
) -> pa.Table:
    """`job` gives the leading columns. With `scored` there is an `actual`, and no row for a missing one."""
    horizon = forecast.shape[1]
    actual = data.values[data.ahead(origins, horizon)]
    kept = ~np.isnan(actual) if scored else np.ones(actual.shape, bool)
    window, target, step = np.nonzero(kept.transpose(0, 2, 1))
    values, origin = forecast[window, step, target], origins[window]
    columns = {
        **{name: pa.repeat(value, len(window)) for name, value in job.items()},
        "series": pa.array(data.series, pa.string()).take(data.series_of(origins)[window]),
        "target": pa.array(data.targets, pa.string()).take(target),
        "origin": _times(data, origin),
        "time": _times(data, origin + step + 1),
        "step": step + 1,
        **({"actual": actual[window, step, target]} if scored else {}),
        "forecast": values[:, levels.index(0.5) if levels else 0],
        **{name: values[:, index] for index, name in enumerate(quantile_columns(levels))},
    }
    return pa.table(columns)


def _times(data: Dataset, rows: Ints) -> pa.Array:
    """Each distinct step is converted once."""
    steps = data.steps[rows]
    first, last = (steps.min(), steps.max()) if len(steps) else (0, 0)
    return pa.array(data.grid.times(np.arange(first, last + 1))).take(steps - first)
