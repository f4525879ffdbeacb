"""A forecast as the long, dated table of predictions.parquet and forecast.csv."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from crosscast.arrays import Ints
from crosscast.dataset import Dataset
from crosscast.dataset.grid import occurring
from crosscast.forecast.forecast import Forecast


def quantile_columns(levels: tuple[float, ...]) -> list[str]:
    return [f"q{level:g}" for level in levels]


def forecast_table(
    job: Mapping[str, str | int], data: Dataset, forecast: Forecast, scored: bool = False
) -> pa.Table:
    """`job` gives the leading columns. With `scored` there is an `actual`, and no row for a missing one.

    Otherwise there is no row for a step at which its series is closed.
    """
    rows = data.ahead(forecast.origins, forecast.horizon)
    actual = data.values[rows]
    kept = ~np.isnan(actual) if scored else np.broadcast_to(~data.is_closed(rows)[..., None], actual.shape)
    window, target, step = np.nonzero(kept.transpose(0, 2, 1))
    cells, origin = (window, step, target), forecast.origins[window]
    quantiles = zip(quantile_columns(forecast.levels), forecast.levels, strict=True)
    columns = {
        **{name: pa.repeat(value, len(window)) for name, value in job.items()},
        "series": pa.array(data.series, pa.string()).take(data.series_of(forecast.origins)[window]),
        "target": pa.array(data.targets, pa.string()).take(target),
        "origin": _times(data, origin),
        "time": _times(data, origin + step + 1),
        "step": step + 1,
        **({"actual": actual[cells]} if scored else {}),
        "forecast": forecast.point[cells],
        **{name: forecast.quantile(level)[cells] for name, level in quantiles},
        "point": pa.repeat(forecast.statistic, len(window)),
    }
    return pa.table(columns)


def _times(data: Dataset, rows: Ints) -> pa.Array:
    """Each distinct step is converted once."""
    steps, places = occurring(data.steps[rows])
    return pa.array(data.grid.times(steps)).take(places)
