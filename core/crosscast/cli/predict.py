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
    scenario: Annotated[
        list[str] | None, Option(metavar="CHANGE", help="Such as 'price*=0.9' or promotion=1; repeatable.")
    ] = None,
    like: Annotated[
        list[str] | None, Option(metavar="NEW=OLD", help="Forecast a launch like this series; repeatable.")
    ] = None,
    totals: Annotated[
        bool, Option("--totals", help="The experiment's totals, in place of the steps.")
    ] = False,
    paths: Annotated[int, Option(help="Add this many sample paths, from a model with a distribution.")] = 0,
    out: Annotated[
        Path | None, Option(help="A .csv, .xlsx, .json or .parquet file. Default: standard output.")
    ] = None,
    plugin: PluginFiles = None,
    quiet: Quiet = False,
) -> None:
    """Dated forecasts from a saved run."""
    from crosscast.plugins.local import load_plugins
    from crosscast.runs.run import Run
    from crosscast.store.files import csv_text

    if quiet:
        log.setLevel(logging.ERROR)
    table = Run(folder, load_plugins(plugin or ())).predict(
        data or None,
        at=at,
        horizon=horizon,
        series=series or None,
        model=model,
        backend=backend,
        seed=seed,
        scenario=scenario,
        like=dict(map(_launch, like or ())),
        totals=totals,
        paths=paths,
        out=out,
    )
    if out:
        log.info("Wrote %s forecasts to %s", f"{len(table):,}", out)
    else:
        sys.stdout.write(csv_text(table))


def _launch(text: str) -> tuple[str, str]:
    new, _, old = (each.strip() for each in text.partition("="))
    if not (new and old):
        raise UserError(f'--like takes a new series and a known one, as in NEW=OLD, not "{text}".')
    return new, old
