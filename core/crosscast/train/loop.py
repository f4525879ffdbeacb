"""The one training loop: epochs, early stopping and checkpoints, for any backend and number of replicas."""

import time
from collections.abc import Callable, Sequence

import numpy as np

from crosscast.arrays import Arrays, Floats
from crosscast.bundle import nested, under
from crosscast.errors import JobError
from crosscast.train.backend import Steps, Trainer
from crosscast.train.runtime import Runtime
from crosscast.train.schedule import BatchSchedule

STEPS_PER_CALL = 150

Validate = Callable[[Arrays], Sequence[float]]
"""From weights to the validation loss, followed by the validation metrics."""


class TrainingState:
    """One replica's progress through its schedule."""

    def __init__(self, schedule: BatchSchedule, validate: Validate | None, start: Arrays) -> None:
        """`start` holds the weights that training begins with."""
        self.schedule, self.validate, self.start, self.limit = schedule, validate, start, schedule.total
        self.losses: Floats = np.zeros(0, np.float32)
        self.clock: list[Sequence[float]] = [(0, 0.0)]
        self.validations: list[Sequence[float]] = []
        self.best: Arrays = {}

    @property
    def step(self) -> int:
        return len(self.losses)

    @property
    def best_epoch(self) -> int | None:
        """Counted from 1; None if the last weights are kept."""
        if not (self.validations and self.schedule.training.keep_best):
            return None
        return int(np.argmin([loss for loss, *_ in self.validations])) + 1

    @property
    def kept_step(self) -> int:
        """The step whose weights are kept."""
        return min((self.best_epoch or self.step) * self.schedule.epoch_steps, self.step)

    @property
    def end(self) -> int:
        """The step at which training stops unless the validation loss improves again."""
        training = self.schedule.training
        if not (training.patience and self.validate):
            return self.limit
        gained, mark = min(len(self.validations), 1), np.inf
        for epoch, (loss, *_) in enumerate(self.validations, 1):
            if loss < mark:
                # A log-likelihood has no zero, and its differences are shares already.
                size = 1.0 if training.objective.distribution else abs(loss)
                gained, mark = epoch, loss - training.least_gain * size
        return min(self.limit, (gained + training.patience) * self.schedule.epoch_steps)

    def next_steps(self) -> Steps:
        stop = min(self.step + STEPS_PER_CALL, self.end)
        if self.validate:
            stop = min(stop, (self.step // self.schedule.epoch_steps + 1) * self.schedule.epoch_steps)
        return self.schedule.steps(self.step, stop)

    def record(self, losses: Floats, seconds: float, weights: Callable[[], Arrays]) -> bool:
        """Take in the steps just run, and say whether they ended in a validation."""
        self.losses = np.concatenate([self.losses, losses], dtype=np.float32)
        self.clock.append((self.step, self.clock[-1][1] + seconds))
        if not np.isfinite(losses).all():
            step = int(np.argmin(np.isfinite(self.losses))) + 1
            raise JobError(
                f"training diverged: the loss is not finite at step {step}. Lower training.learning_rate."
            )
        if not self.validate or (self.step % self.schedule.epoch_steps and self.step < self.limit):
            return False
        current = weights()
        loss, *metrics = self.validate(current)
        self.validations.append([loss if np.isfinite(loss) else np.inf, *metrics])
        if self.best_epoch == len(self.validations):
            self.best = current
        return True

    def epochs(self) -> Floats:
        """A row per epoch: its number, last step, seconds so far, training loss, and its validation."""
        starts = np.arange(0, self.step, self.schedule.epoch_steps)
        stops = np.append(starts[1:], self.step)
        seconds = np.interp(stops, *np.transpose(self.clock))
        means = np.add.reduceat(self.losses, starts, dtype=np.float64) / (stops - starts)
        return np.column_stack(
            [np.arange(len(starts)) + 1, stops, seconds, means, *np.transpose(self.validations)]
        )

    def state(self) -> Arrays:
        records = {
            "losses": self.losses,
            "clock": np.array(self.clock),
            "validations": np.array(self.validations),
        }
        return records | nested("best", self.best)

    def restore(self, state: Arrays) -> None:
        self.losses, self.best = state["losses"], under("best", state)
        self.clock, self.validations = state["clock"].tolist(), state["validations"].tolist()


def train(trainer: Trainer, states: Sequence[TrainingState], runtime: Runtime) -> list[Arrays]:
    """Train every replica to its end, and return the weights to keep for each."""
    saved = runtime.recall()
    for replica, progress in enumerate(states):
        trainer.start(replica, progress.start, progress.schedule.seed)
        if saved:
            progress.restore(under(f"{replica}/state", saved))
            trainer.restore(replica, under(f"{replica}/trainer", saved))

    def checkpoint() -> Arrays:
        state: Arrays = {}
        for replica, progress in enumerate(states):
            state |= nested(f"{replica}/state", progress.state()) | nested(
                f"{replica}/trainer", trainer.snapshot(replica)
            )
        return state

    runtime.keep(checkpoint)
    lap = time.perf_counter()
    while active := {
        replica: progress for replica, progress in enumerate(states) if progress.step < progress.end
    }:
        results = trainer.run({replica: progress.next_steps() for replica, progress in active.items()})
        seconds, lap = time.perf_counter() - lap, time.perf_counter()
        validated = [
            progress.record(results[replica], seconds, lambda replica=replica: trainer.weights(replica))  # type: ignore[misc]
            for replica, progress in active.items()
        ]
        done = sum(progress.step for progress in states) / sum(progress.end for progress in states)
        latest = [progress.validations[-1] for progress in states if progress.validations]
        runtime.report(done, np.mean(latest, axis=0).tolist() if any(validated) else None)
    runtime.keep(checkpoint().copy)  # so that later checkpoints no longer hold the trainer and its tables
    return [progress.best or trainer.weights(replica) for replica, progress in enumerate(states)]
