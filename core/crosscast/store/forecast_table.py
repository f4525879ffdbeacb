"""A forecast as the long, dated table of predictions.parquet and forecast.csv."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from crosscast.arrays import Floats, Ints
from crosscast.dataset import Dataset, TimeGrid
from crosscast.dataset.grid import occurring
from crosscast.evaluate.alerts import Alert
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
    actual = data.actual[rows]
    kept = ~np.isnan(actual) if scored else np.broadcast_to(~data.is_closed(rows)[..., None], actual.shape)
    window, target, step = np.nonzero(kept.transpose(0, 2, 1))
    cells, origin = (window, step, target), forecast.origins[window]
    columns = {
        **_leading(job, data, forecast.origins, window, target),
        "time": _times(data, origin + step + 1),
        "step": step + 1,
        **({"actual": actual[cells]} if scored else {}),
        **_values(forecast, cells),
        "point": pa.repeat(forecast.statistic, len(window)),
    }
    return pa.table(columns)


def totals_table(
    job: Mapping[str, str | int], data: Dataset, steps: int, total: Forecast, actual: Floats | None = None
) -> pa.Table:
    """As totals.csv. With `actual` there is a column for that, and no row for a missing one."""
    window, _, target = cells = np.nonzero(~np.isnan(total.point if actual is None else actual))
    columns = {
        **_leading(job, data, total.origins, window, target),
        "steps": pa.repeat(steps, len(window)),
        **({} if actual is None else {"actual": actual[cells]}),
        **_values(total, cells),
    }
    return pa.table(columns)


def alerts_table(grid: TimeGrid, alerts: Sequence[Alert]) -> pd.DataFrame:
    table = pd.DataFrame(alerts, columns=Alert._fields).sort_values(["series", "step"], kind="stable")
    table["step"] = grid.times(table["step"].to_numpy(int))
    return table.rename(columns={"step": "time"}).reset_index(drop=True)


def _leading(
    job: Mapping[str, str | int], data: Dataset, origins: Ints, window: Ints, target: Ints
) -> dict[str, pa.Array]:
    return {
        **{name: pa.repeat(value, len(window)) for name, value in job.items()},
        "series": pa.array(data.series, pa.string()).take(data.series_of(origins)[window]),
        "target": pa.array(data.targets, pa.string()).take(target),
        "origin": _times(data, origins[window]),
    }


def _values(forecast: Forecast, cells: tuple[Ints, ...]) -> dict[str, Floats]:
    quantiles = zip(quantile_columns(forecast.levels), forecast.levels, strict=True)
    paths = () if forecast.samples is None else forecast.samples[cells].T
    return (
        {"forecast": forecast.point[cells]}
        | {name: forecast.quantile(each)[cells] for name, each in quantiles}
        | {f"path_{number}": each for number, each in enumerate(paths, 1)}
    )


def _times(data: Dataset, rows: Ints) -> pa.Array:
    """Each distinct step is converted once."""
    steps, places = occurring(data.steps[rows])
    return pa.array(data.grid.times(steps)).take(places)
