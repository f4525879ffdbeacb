"""A trial's work in a worker process, which needs no Optuna."""

from dataclasses import dataclass

import numpy as np

from crosscast.arrays import Floats
from crosscast.dataset import Dataset
from crosscast.evaluate.job import Job
from crosscast.evaluate.tasks import run_job
from crosscast.execute.executor import Cancelled, Send
from crosscast.train.runtime import Progress


@dataclass(frozen=True, eq=False)
class Trial:
    jobs: list[Job]
    """One, or for a model per series one for each group of series."""
    column: int | None
    """Where the searched metric is among the values that each epoch reports."""
    sign: int
    """1 if lower is better, else -1."""
    bars: list[float]
    """For each epoch, the signed value that the best so far must reach for training to go on."""


def run_trial(data: Dataset, trial: Trial, send: Send) -> tuple[list[float], Floats | None]:
    """The metric after each epoch, and the validation forecasts; None for those if it was pruned.

    It prunes itself, at an exact epoch: a word from the driver would arrive at a time that chance decides.
    """
    curve: list[float] = []

    def watch(message: object) -> None:
        if isinstance(message, Progress) and message.validation and trial.column is not None:
            curve.append(message.validation[trial.column])
            best = np.fmin.reduce(np.multiply(curve, trial.sign))
            if len(curve) <= len(trial.bars) and best > trial.bars[len(curve) - 1]:
                raise Cancelled("pruned")

    try:
        # Only the first group is watched, since the others' epochs would follow its own in one curve.
        outcomes = [
            run_job(data, job, watch if job is trial.jobs[0] else lambda message: None)[0]
            for job in trial.jobs
        ]
    except Cancelled:
        return curve, None
    return curve, np.concatenate([each.arrays["forecast/validation"] for each in outcomes])
