"""`runexp update RUN`"""

import logging
from pathlib import Path
from typing import Annotated

from typer import Option

from crosscast.cli.options import PluginFiles, Quiet, RunFolder
from crosscast.errors import UserError
from crosscast.notes import log


def update(
    folder: RunFolder,
    data: Annotated[list[Path] | None, Option(help="New or corrected rows, or a plan; repeatable.")] = None,
    retrain: Annotated[bool, Option("--retrain", help="Then train and test again, on all the rows.")] = False,
    undo: Annotated[bool, Option("--undo", help="Take back the latest update.")] = False,
    out: Annotated[
        Path | None,
        Option(help="Also write the best model's forecast to a .xlsx, .csv, .json or .parquet file."),
    ] = None,
    plugin: PluginFiles = None,
    quiet: Quiet = False,
) -> None:
    """Keep new rows in a run, score its earlier forecasts, and write the next."""
    from crosscast.plugins.local import load_plugins
    from crosscast.report.wording import counted
    from crosscast.runs.updating import update_run

    if quiet:
        log.setLevel(logging.ERROR)
    if not (data or retrain or out or undo):
        raise UserError("give the new rows with --data FILE, or --retrain to learn from those it has.")
    done = update_run(folder, load_plugins(plugin or ()), data or None, retrain, out, undo)
    alerts = counted(len(done.alerts), "new alert")
    print(f"{counted(done.added, 'value')} added, {done.corrected:,} corrected; {alerts}. {done.verdict}")
    print(done.held_up or f"The next forecast is in {out or folder / 'forecast.csv'}.")
