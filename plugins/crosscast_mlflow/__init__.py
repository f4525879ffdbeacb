"""Logs a run to MLflow when its experiment says `report: {mlflow: true}`."""

import os
from importlib.util import find_spec
from typing import TYPE_CHECKING

from crosscast.errors import install_hint
from crosscast.notes import log
from crosscast.plugins.hooks import hookimpl

if TYPE_CHECKING:
    from crosscast.experiment.schema import Experiment
    from crosscast.runs.run import Run


@hookimpl
def crosscast_run_started(experiment: "Experiment") -> None:
    if experiment.report.mlflow and not find_spec("mlflow"):
        log.warning("report.mlflow needs MLflow, so this run will not be tracked. %s", install_hint("mlflow"))


@hookimpl
def crosscast_run_finished(run: "Run") -> None:
    if run.experiment.report.mlflow and find_spec("mlflow"):
        os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"  # before the import, which would start it
        from crosscast_mlflow.tracking import track

        log.info("Tracked in MLflow at %s", track(run))
