"""Honest time-series forecasting experiments on PyTorch and TensorFlow."""

from typing import TYPE_CHECKING

from crosscast.deferred import deferred

if TYPE_CHECKING:
    from crosscast.api import load, run, update
    from crosscast.errors import JobError, UserError
    from crosscast.estimator import Forecaster
    from crosscast.experiment.schema import Experiment
    from crosscast.runs.matrix import Matrix
    from crosscast.runs.run import Run

__all__ = ["Experiment", "Forecaster", "JobError", "Matrix", "Run", "UserError", "load", "run", "update"]

# Imported on first use: every worker and every command starts by importing this package.
_HOMES = {
    "Experiment": "experiment.schema",
    "Forecaster": "estimator",
    "JobError": "errors",
    "Matrix": "runs.matrix",
    "Run": "runs.run",
    "UserError": "errors",
    "load": "api",
    "run": "api",
    "update": "api",
}
__getattr__ = deferred(__name__, _HOMES)


def __dir__() -> list[str]:
    return __all__
