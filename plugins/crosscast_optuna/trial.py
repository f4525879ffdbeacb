"""A trial's work in a worker process, which needs no Optuna."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from crosscast.arrays import Ints
from crosscast.errors import JobError
from crosscast.forecast import Targets, score
from crosscast.interface.backtests import Job, Progress, ScreenedData, backtest
from crosscast.interface.executors import Cancelled, Failed, Send
from crosscast.metrics import as_loss


@dataclass(frozen=True, eq=False)
class Trial:
    job: Job
    origins: Ints
    """Those of the job's validation origins that are scored."""
    skip_spikes: bool
    """Whether spikes are left out of the score."""
    thresholds: list[float]
    """For each epoch, the loss that the best so far must reach for training to go on."""


def run_trial(data: ScreenedData, trial: Trial, send: Send) -> tuple[list[float], float | None]:
    """The first metric after each epoch, and on the final validation forecasts; None there if it was pruned.

    It prunes itself, at an exact epoch: a word from the driver would arrive at a time that chance decides.
    """
    name, metric = next(iter(trial.job.metrics.items()))
    curve: list[float] = []

    def behind() -> bool:
        if not 0 < len(curve) <= len(trial.thresholds):
            return False
        return np.fmin.reduce(as_loss(np.array(curve), metric.better)) > trial.thresholds[len(curve) - 1]

    def watch(job: Job, progress: Progress) -> None:
        # An epoch reports its loss and then the point metrics, so there is no pruning on a quantile metric.
        if progress.validation and not metric.needs_quantiles:
            curve.append(progress.validation[1])
        if behind():
            raise Cancelled("pruned")

    with suppress(Cancelled):  # raised between two tasks, it ends the backtest instead of the job
        ((job, result),) = backtest(data, [trial.job], watcher=watch)
    if behind():
        return curve, None
    if isinstance(result, Failed):
        raise result.mistake or JobError(result.cause)
    assert result.validation
    actual = data.before(job.fold.test_start) if trial.skip_spikes else data.raw
    targets = Targets(actual, job.fold, trial.origins, job.recipe.horizon)
    return curve, score(result.validation.at(trial.origins), targets, {name: metric})[name].overall
