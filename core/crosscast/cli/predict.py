"""`runexp predict RUN`"""

import logging
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from crosscast.cli.options import PluginFiles, Quiet, RunFolder
from crosscast.errors import UserError
from crosscast.notes import log


def predict(
    folder: RunFolder,
    data: Annotated[
        list[Path] | None, Option(help="New rows, a new series or future covariates; repeatable.")
    ] = None,
    at: Annotated[str | None, Option(metavar="TIME", help="The last time that the forecast may see.")] = None,
    horizon: Annotated[int | None, Option(help="Steps to forecast. Default: as trained.")] = None,
    series: Annotated[list[str] | None, Option(help="Only this series; repeatable.")] = None,
    model: Annotated[str | None, Option(help="A label. Default: the run's best model.")] = None,
    backend: Annotated[str | None, Option(help="torch, tensorflow or numpy. Default: the quickest.")] = None,
    seed: Annotated[int | None, Option(help="Which seed's weights. Default: the first.")] = None,
    out: Annotated[Path | None, Option(help="A .csv or .parquet file. Default: standard output.")] = None,
    plugin: PluginFiles = None,
    quiet: Quiet = False,
) -> None:
    """Dated forecasts from a saved run."""
    from crosscast.plugins.local import load_plugins
    from crosscast.runs.run import Run
    from crosscast.store.files import csv_text
    from crosscast.store.forecast_file import FORECAST, SUFFIXES, write_forecast
    from crosscast.store.outputs import Output

    if quiet:
        log.setLevel(logging.ERROR)
    if out and out.suffix.lower() not in SUFFIXES:
        raise UserError(
            f"--out takes a .csv or .parquet file, not {out}. Without it, the forecast is printed."
        )
    run = Run(folder, load_plugins(plugin or ()))
    inputs: list[str | Path] = [*(data or ()), *run.experiment.data.path]
    output = Output(out, FORECAST, run=folder, inputs=inputs) if out else None
    table = run.predict(
        data or None, at=at, horizon=horizon, series=series or None, model=model, backend=backend, seed=seed
    )
    if output is None:
        sys.stdout.write(csv_text(table))
        return
    write_forecast(output, table)
    log.info("Wrote %s rows to %s", f"{len(table):,}", out)
