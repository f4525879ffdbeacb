"""A prediction as a file: a workbook for people, or one table for programs."""

from pathlib import Path

import numpy as np
import pandas as pd

from crosscast.experiment.loading import paths_or_frame
from crosscast.runs.prediction import Prediction
from crosscast.store.forecast_file import WORKBOOK, forecast_output, with_ids, write_forecast
from crosscast.store.forecast_table import quantile_columns
from crosscast.store.manifest import JOB_COLUMNS
from crosscast.store.outputs import Output
from crosscast.store.saved_run import SavedRun
from crosscast.store.workbook import Sheet, write_workbook


def output_for(run: SavedRun, path: str | Path, data: object) -> Output:
    """It is checked now, so make it before the work. `data` holds the new rows, which it must not replace."""
    settings = run.experiment.data
    inputs = [*paths_or_frame(data)[0], *settings.path]
    return forecast_output(Path(path), [*settings.series, *settings.static], run.folder, inputs)


def deliver(output: Output, run: SavedRun, prediction: Prediction, totals: bool = False) -> None:
    if output.path.suffix.lower() != WORKBOOK:
        table = prediction.totals_table() if totals else prediction.table()
        write_forecast(output, with_ids(table, prediction.id_table()))
        return
    with output.writing() as draft:
        write_workbook(draft, _sheets(run, prediction))


def _sheets(run: SavedRun, prediction: Prediction) -> dict[str, Sheet]:
    ids, table, data = prediction.id_table(), prediction.table(), prediction.data
    # The ids say all that a name does, unless it holds a wide table's column too.
    dropped = ["series"] * bool(list(ids) not in ([], ["series"]) and not run.experiment.data.wide)
    dropped += ["target"] * (len(data.targets) == 1)

    def sheet(rows: pd.DataFrame, alike_in_rows: bool) -> Sheet:
        named = with_ids(rows, ids)
        fixed = named.shape[1] - rows.shape[1] + len({"series", "target"} & set(rows) - set(dropped))
        return Sheet(named.drop(columns=dropped, errors="ignore"), fixed, alike_in_rows)

    def across(column: str) -> Sheet:
        order = pd.MultiIndex.from_frame(table[["series", "target"]].drop_duplicates())
        wide = table.pivot(index=["series", "target"], columns="time", values=column).reindex(order)
        return sheet(wide.reset_index(), True)

    sheets = {"Forecast": across("forecast")}
    sheets |= {name.title(): across(name) for name in ("base", "change") if name in table}
    sheets |= {name: across(name) for name in quantile_columns(prediction.forecast.levels)}
    if prediction.forecast.samples is not None:
        paths = table[["series", "target", "time", *table.filter(regex=r"^path_\d+$")]]
        sheets["Paths"] = sheet(paths, True)
    if prediction.totals:
        sheets["Totals"] = sheet(prediction.totals_table().drop(columns=JOB_COLUMNS), True)
    sheets["Accuracy"] = sheet(_accuracy(run, prediction.labels["model"], table["series"]), False)
    sheets["Alerts"] = sheet(prediction.alerts_table(), False)
    about = {
        "Run": run.manifest.name,
        "Model": prediction.labels["model"],
        "Forecast of": f"{', '.join(data.targets)} (the {prediction.forecast.statistic})",
        "Data up to": str(data.grid.times(data.steps[prediction.forecast.origins]).astype(str).max()),
        "Accuracy": "Each series' errors in the backtest, beside those of the best baseline",
    } | ({"Time zone": data.grid.timezone} if data.grid.timezone else {})
    return sheets | {"About": Sheet(pd.DataFrame(about.items(), columns=["item", "value"]), 1)}


def _accuracy(run: SavedRun, model: str, series: pd.Series[str]) -> pd.DataFrame:
    """Means over seeds and folds."""
    scores, metrics = run.metrics_by_series, list(run.manifest.metrics)

    def of(label: str) -> pd.DataFrame:
        own = scores[(scores["model"] == label) & scores["series"].isin(series)]
        return own.groupby(["series", "target"], sort=False)[metrics].mean()

    table = of(model).replace([np.inf, -np.inf], np.nan)
    if run.rival and run.rival != model:
        table.insert(1, f"{metrics[0]} of {run.rival}", of(run.rival)[metrics[0]])
    return table.reset_index()
