"""The one training loop: epochs, early stopping and checkpoints, for any backend and number of members."""

import time
from collections.abc import Callable, Sequence

import numpy as np

from crosscast.arrays import Arrays, Floats
from crosscast.bundle import nested, under
from crosscast.errors import JobError
from crosscast.models.runtime import Runtime
from crosscast.train.backend import Steps, Trainer
from crosscast.train.plan import Timetable

STEPS_PER_CALL = 150

Validate = Callable[[Arrays], Sequence[float]]
"""From weights to the validation loss, followed by the validation metrics."""


class Course:
    """One member's progress through its timetable."""

    def __init__(self, timetable: Timetable, validate: Validate | None, epochs: int | None = None) -> None:
        """`epochs` ends the timetable early, where an earlier fit found its best weights."""
        self.timetable, self.validate, self.given_epochs = timetable, validate, epochs
        self.limit = min(timetable.total, epochs * timetable.epoch_steps) if epochs else timetable.total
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
        if not (self.validations and self.timetable.training.keep_best):
            return None
        return int(np.argmin([loss for loss, *_ in self.validations])) + 1

    @property
    def end(self) -> int:
        """The step at which training stops unless the validation loss improves again."""
        patience = self.timetable.training.patience
        if not (patience and self.validate):
            return self.limit
        return min(self.limit, ((self.best_epoch or 0) + patience) * self.timetable.epoch_steps)

    def next_steps(self) -> Steps:
        stop = min(self.step + STEPS_PER_CALL, self.end)
        if self.validate:
            stop = min(stop, (self.step // self.timetable.epoch_steps + 1) * self.timetable.epoch_steps)
        return self.timetable.steps(self.step, stop)

    def record(self, losses: Floats, seconds: float, weights: Callable[[], Arrays]) -> bool:
        """Take in the steps just run, and say whether they ended in a validation."""
        self.losses = np.concatenate([self.losses, losses], dtype=np.float32)
        self.clock.append((self.step, self.clock[-1][1] + seconds))
        if not np.isfinite(losses).all():
            step = int(np.argmin(np.isfinite(self.losses))) + 1
            raise JobError(
                f"training diverged: the loss is not finite at step {step}. Lower training.learning_rate."
            )
        if not self.validate or (self.step % self.timetable.epoch_steps and self.step < self.limit):
            return False
        current = weights()
        loss, *metrics = self.validate(current)
        self.validations.append([loss if np.isfinite(loss) else np.inf, *metrics])
        if self.best_epoch == len(self.validations):
            self.best = current
        return True

    def epochs(self) -> Floats:
        """A row per epoch: its number, last step, seconds so far, training loss, and its validation."""
        starts = np.arange(0, self.step, self.timetable.epoch_steps)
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


def train(
    trainer: Trainer, courses: Sequence[Course], initial: Callable[[int], Arrays], runtime: Runtime
) -> list[Arrays]:
    """Run every course to its end, and return the weights to keep for each."""
    saved = runtime.recall()
    for member, course in enumerate(courses):
        trainer.start(member, initial(course.timetable.seed), course.timetable.seed)
        if saved:
            course.restore(under(f"{member}/course", saved))
            trainer.restore(member, under(f"{member}/trainer", saved))

    def checkpoint() -> Arrays:
        state: Arrays = {}
        for member, course in enumerate(courses):
            state |= nested(f"{member}/course", course.state()) | nested(
                f"{member}/trainer", trainer.snapshot(member)
            )
        return state

    runtime.keep(checkpoint)
    lap = time.perf_counter()
    while active := {member: course for member, course in enumerate(courses) if course.step < course.end}:
        results = trainer.run({member: course.next_steps() for member, course in active.items()})
        seconds, lap = time.perf_counter() - lap, time.perf_counter()
        validated = [
            course.record(results[member], seconds, lambda member=member: trainer.weights(member))  # type: ignore[misc]
            for member, course in active.items()
        ]
        done = sum(course.step for course in courses) / sum(course.end for course in courses)
        latest = [course.validations[-1] for course in courses if course.validations]
        runtime.report(done, np.mean(latest, axis=0).tolist() if any(validated) else None)
    return [course.best or trainer.weights(member) for member, course in enumerate(courses)]
