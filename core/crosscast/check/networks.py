"""The checks for a network, whether neutral or a framework's own module."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from crosscast.abilities import Abilities
from crosscast.arrays import Arrays, Floats
from crosscast.check.outcome import require, require_same, through_a_file
from crosscast.check.windows import ROWS, Windows
from crosscast.errors import UserError, some
from crosscast.nn import Batch, Network, Task
from crosscast.train.backend import Backend, Engine, Objective, Steps, Trainer
from crosscast.train.numpy_backend import NumpyBackend
from crosscast.train.step import BUFFER

COVARIATES = ("past", "future", "static")
TASKS = (
    Task(lookback=11, horizon=5, targets=2, outputs=3, past=2, future=3, static=1, season=4),
    Task(lookback=7, horizon=13, past=1, season=3),
    Task(lookback=1, horizon=1, future=1),
    Task(lookback=3, horizon=2),
)
ROOMY_TASK = Task(lookback=192, horizon=24, targets=2, past=2, future=3, static=1, season=24)
"""For a model whose constructor refuses the first of those."""

RATES, ROUNDS, ROUND_STEPS = (0.003, 0.03, 0.0003), 20, 10


class Trained(NamedTuple):
    first: Arrays
    last: Arrays
    losses: Floats
    learned: bool


class NetworkChecks:
    """One model class on one backend. Each check is a method; the training they share is done once."""

    def __init__(self, model: type, options: Mapping[str, Any], backend: Backend) -> None:
        self.build: Callable[[Task], Any] = partial(model, **options)
        self.uses = Abilities.of(model).uses
        self.neutral = issubclass(model, Network)
        self.backend = backend
        self._task = next(self._accepted((TASKS[0], ROOMY_TASK)))
        self.applicable: tuple[str, ...] = (
            "shapes",
            "gradients",
            "learns",
            "independent_rows",
            "no_lookahead",
            "covariates",
        )
        self.applicable += ("save_and_load", "agreement") if self.neutral else ("save_and_load",)

    def shapes(self) -> None:
        for task in dict.fromkeys([self._task, *self._accepted(TASKS)]):
            # A neutral network is the same code on every backend, and NumPy has nothing to compile.
            engine = self._engine(task, NumpyBackend() if self.neutral else self.backend)
            weights, windows = engine.initial_weights(0), Windows.simulate(task)
            for rows in 1, ROWS - 1:
                shape = engine.forward(weights, windows.rows(slice(rows))).shape
                expected = (rows, task.horizon, task.targets, task.outputs)
                require(shape == expected, f"for {task} it returned the shape {shape}, not {expected}")
            flat = engine.forward(weights, Batch(*map(np.zeros_like, windows.batch)))
            require(np.isfinite(flat).all(), "a constant window gave a forecast that is not finite")

    def gradients(self) -> None:
        first, last, losses, _ = self._training
        require(np.isfinite(losses).all(), "the training loss is not finite")
        state = self._trainer.snapshot(0)
        idle = [
            name for name in first if np.array_equal(first[name], last[name]) and BUFFER + name not in state
        ]
        require(not idle, f"training never changed {some(idle)}. Is each used in the forecast?")

    def learns(self) -> None:
        losses = self._training.losses
        require(
            self._training.learned,
            f"it did not learn {ROWS} windows of a sine wave: the loss went from {losses[0]:.3g} to "
            f"{losses[-1]:.3g}, and should reach a third of their variance",
        )

    def independent_rows(self) -> None:
        problem = "a window's forecast depends on the others in its batch. Does something reduce over axis 0?"
        order = np.random.default_rng(0).permutation(ROWS)[:3]
        require_same(self._forecast(self._windows.rows(order)), self._expected[order], problem)
        require_same(self._forecast(self._windows.rows(slice(1, 2))), self._expected[1:2], problem)

    def no_lookahead(self) -> None:
        """A batch holds nothing after a window's origin, but later windows do."""
        earliest, later = self._windows.rows(slice(1)), self._windows.rows(slice(1, None))
        before = self._forecast(earliest)
        self._forecast(later._replace(history=later.history + 100))
        problem = "a forecast changed after later windows were seen. Is anything random, or kept from a call?"
        require_same(self._forecast(earliest), before, problem)

    def covariates(self) -> None:
        unknown = [name for name in self.uses if name not in COVARIATES]
        require(not unknown, f"`uses` must be a tuple drawn from {COVARIATES}, not {self.uses!r}")
        batch = self._windows.batch
        for name in self.uses:
            changed = self._forecast(batch._replace(**{name: getattr(batch, name)[::-1] + 1}))
            require(
                not np.array_equal(changed, self._expected), f'it declares "{name}" in `uses`, but ignores it'
            )

    def save_and_load(self) -> None:
        weights = through_a_file(self._training.last)
        forecast = self._engine(self._task, self.backend).forward(weights, self._windows.batch)
        problem = "a new instance with the saved weights forecasts differently. Is all state in parameters?"
        require_same(forecast, self._expected, problem)

    def agreement(self) -> None:
        reference = self._engine(self._task, NumpyBackend()).forward(self._training.last, self._windows.batch)
        problem = "the forecast differs from the float64 NumPy one. Does it compute outside `context.ops`?"
        require_same(self._expected, reference, problem)

    def first_losses(self) -> Floats:
        """For comparison with another backend's; few, because long training magnifies rounding."""
        return self._train(RATES[0]).losses[:5]

    def _accepted(self, tasks: tuple[Task, ...]) -> Iterator[Task]:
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

    def _engine(self, task: Task, backend: Backend) -> Engine:
        return backend.engine(partial(self.build, task), task)

    def _forecast(self, batch: Batch) -> Floats:
        return self._main.forward(self._training.last, batch)

    @cached_property
    def _windows(self) -> Windows:
        return Windows.simulate(self._task)

    @cached_property
    def _main(self) -> Engine:
        return self._engine(self._task, self.backend)

    @cached_property
    def _trainer(self) -> Trainer:
        return self._main.trainer(self._windows, Objective(expected_steps=ROUNDS * ROUND_STEPS))

    @cached_property
    def _expected(self) -> Floats:
        return self._forecast(self._windows.batch)

    @cached_property
    def _training(self) -> Trained:
        """At the first of the rates that suits the model."""
        return next((each for each in map(self._train, RATES) if each.learned), None) or self._train(RATES[0])

    def _train(self, rate: float) -> Trained:
        first, target = self._main.initial_weights(0), self._windows.target
        self._trainer.start(0, first, seed=0)
        steps = Steps(np.tile(np.arange(ROWS), (ROUND_STEPS, 1)), np.full(ROUND_STEPS, rate))
        losses = []
        for _ in range(ROUNDS):
            losses.append(self._trainer.run({0: steps})[0])
            last = self._trainer.weights(0)
            error = self._main.forward(last, self._windows.batch) - target[..., None]
            if learned := bool(np.mean(error**2) < target.var() / 3):
                break
        return Trained(first, last, np.concatenate(losses), learned)
