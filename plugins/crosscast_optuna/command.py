"""`runexp tune FILE.yaml`"""

import logging
import sys
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from crosscast.interface.commands import (
    Assignments,
    DataFiles,
    ExperimentFile,
    PluginFiles,
    Quiet,
    load_plugins,
    open_experiment,
)
from crosscast.plugins import log


def tune(
    file: ExperimentFile,
    trials: Annotated[int, Option(min=1, help="For each model that holds a search space.")] = 30,
    prune: Annotated[bool, Option(help="Stop trials that fall behind the earlier ones.")] = True,
    data: DataFiles = None,
    assignments: Assignments = None,
    out: Annotated[Path | None, Option(help="The run folder. Default: runs/NAME-TIMESTAMP.")] = None,
    plugin: PluginFiles = None,
    resume: Annotated[
        bool, Option("--resume", help="Continue the search in --out, or the latest unfinished one.")
    ] = False,
    quiet: Quiet = False,
) -> None:
    """Search for the best settings, then score them once."""
    from crosscast.interface.experiments import print_summary
    from crosscast_optuna.tuning import tune_experiment

    if quiet:
        log.setLevel(logging.ERROR)
    source = open_experiment(file, data, assignments)
    try:
        result = tune_experiment(source, load_plugins(plugin or ()), trials, prune, out, resume)
    except KeyboardInterrupt:
        print("Interrupted. Finished trials are kept: run the same command with --resume.", file=sys.stderr)
        raise Exit(130) from None

    print_summary(result)
    if any(job.error for job in result.manifest.jobs):
        raise Exit(1)
