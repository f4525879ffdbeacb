"""The checks for a network, whether neutral or a framework's own module."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from crosscast.abilities import Abilities
from crosscast.arrays import Floats
from crosscast.check import joint
from crosscast.check.fitting import RATES, Fit, sizes
from crosscast.check.outcome import require, require_same, skip_unless, through_a_file
from crosscast.check.windows import ROWS
from crosscast.errors import UserError, some
from crosscast.nn import Batch, Network, Task
from crosscast.train.backend import Backend
from crosscast.train.numpy_backend import NumpyBackend
from crosscast.train.step import BUFFER

COVARIATES = ("past", "future", "static")
INPUTS = (*COVARIATES, "links")
TASKS = (
    Task(lookback=11, horizon=5, targets=2, outputs=3, past=2, future=3, static=1, season=4),
    Task(lookback=7, horizon=13, past=1, season=3),
    Task(lookback=1, horizon=1, future=1),
    Task(lookback=3, horizon=2),
)
ROOMY_TASK = Task(lookback=192, horizon=24, targets=2, past=2, future=3, static=1, season=24)
"""For a model whose constructor refuses the first of those."""


class NetworkChecks:
    """One model class on one backend. Each check is a method; the training they share is done once."""

    def __init__(self, model: type, options: Mapping[str, Any], backend: Backend) -> None:
        self.build: Callable[[Task], Any] = partial(model, **options)
        abilities = Abilities.of(model)
        self.uses, self.joint = abilities.uses, abilities.joint
        self.neutral = issubclass(model, Network)
        self.backend = backend
        task = next(self._accepted((TASKS[0], ROOMY_TASK)))
        self._alone = Fit(self.build, task, backend)
        self._together = Fit(self.build, joint.joint_task(task, self.uses), backend)
        # What passes between series has no gradient, and shows no fault, while there is only one.
        self._whole = self._together if self.joint or "links" in self.uses else self._alone

    def shapes(self) -> None:
        tasks = [self._alone.task, *self._accepted(TASKS), self._whole.task]
        if self.joint:
            tasks += self._accepted(joint.joint_task(each, self.uses) for each in TASKS)
        for task in dict.fromkeys(tasks):
            # A neutral network is the same code on every backend, and NumPy has nothing to compile.
            fit = Fit(self.build, task, NumpyBackend() if self.neutral else self.backend)
            weights = fit.engine.initial_weights(0)
            for rows in task.series, (ROWS - 1) * task.series:
                shape = fit.engine.forward(weights, fit.windows.rows(slice(rows))).shape
                expected = (rows, task.horizon, task.targets, task.outputs)
                require(shape == expected, f"for {sizes(task)} it returned the shape {shape}, not {expected}")
            flat = fit.engine.forward(weights, Batch(*map(np.zeros_like, fit.windows.batch)))
            require(np.isfinite(flat).all(), "a constant window gave a forecast that is not finite")

    def gradients(self) -> None:
        first, last, losses, _ = self._whole.trained
        require(np.isfinite(losses).all(), "the training loss is not finite")
        state = self._whole.trainer.snapshot(0)
        idle = [
            name for name in first if np.array_equal(first[name], last[name]) and BUFFER + name not in state
        ]
        require(not idle, f"training never changed {some(idle)}. Is each used in the forecast?")

    def learns(self) -> None:
        _, _, losses, learned = self._alone.trained
        require(
            learned,
            f"it did not learn {ROWS} windows of a sine wave: the loss went from {losses[0]:.3g} to "
            f"{losses[-1]:.3g}, and should reach a third of their variance",
        )

    def independent_rows(self) -> None:
        problem = "a window's forecast depends on the others in its batch. Does something reduce over axis 0?"
        fit = self._alone
        for rows in np.random.default_rng(0).permutation(ROWS)[:3], np.array([1]):
            require_same(fit.forecast(fit.windows.rows(rows)), fit.expected[rows], problem)

    def no_lookahead(self) -> None:
        """A batch holds nothing after a window's origin, but later windows do."""
        fit = self._alone
        earliest, later = fit.windows.rows(slice(1)), fit.windows.rows(slice(1, None))
        before = fit.forecast(earliest)
        fit.forecast(later._replace(history=later.history + 100))
        problem = "a forecast changed after later windows were seen. Is anything random, or kept from a call?"
        require_same(fit.forecast(earliest), before, problem)

    def covariates(self) -> None:
        unknown = [name for name in self.uses if name not in INPUTS]
        require(not unknown, f"`uses` must be a tuple drawn from {INPUTS}, not {self.uses!r}")
        declared = [name for name in self.uses if name in COVARIATES]
        skip_unless(declared, "its `uses` names no covariate")
        fit, batch = self._alone, self._alone.windows.batch
        for name in declared:
            changed = fit.forecast(batch._replace(**{name: getattr(batch, name)[::-1] + 1}))
            require(
                not np.array_equal(changed, fit.expected), f'it declares "{name}" in `uses`, but ignores it'
            )

    def save_and_load(self) -> None:
        problem = "a new instance with the saved weights forecasts differently. Is all state in parameters?"
        require_same(self._copy_forecast(self.backend), self._whole.expected, problem)

    def agreement(self) -> None:
        skip_unless(self.neutral, "a native model runs on one framework")
        problem = "the forecast differs from the float64 NumPy one. Does it compute outside `context.ops`?"
        require_same(self._whole.expected, self._copy_forecast(NumpyBackend()), problem)

    def independent_times(self) -> None:
        joint.independent_times(self._if_joint())

    def other_series(self) -> None:
        joint.other_series(self._if_joint())

    def absent_series(self) -> None:
        joint.absent_series(self._if_joint())

    def links(self) -> None:
        skip_unless("links" in self.uses, 'its `uses` does not name "links"')
        joint.links(self._together)

    def first_losses(self) -> Floats:
        """For comparison with another backend's; few, because long training magnifies rounding."""
        return self._whole.train(RATES[0]).losses[:5]

    def _if_joint(self) -> Fit:
        skip_unless(self.joint, "it does not declare `joint`")
        return self._together

    def _copy_forecast(self, backend: Backend) -> Floats:
        """From a new instance that is given the saved weights."""
        fit = self._whole
        weights = through_a_file(fit.trained.last)
        return Fit(self.build, fit.task, backend).engine.forward(weights, fit.windows.batch)

    def _accepted(self, tasks: Iterable[Task]) -> Iterator[Task]:
        """As a run would give them, less those that the constructor turns down with a message."""
        for task in tasks:
            unread: dict[str, Any] = {name: 0 for name in COVARIATES if name not in self.uses}
            given = replace(task, **unread)
            try:
                self.build(given)
            except ValueError as error:
                if task is ROOMY_TASK:
                    raise UserError(f"the constructor refused every size that was tried: {error}.") from error
            else:
                yield given
