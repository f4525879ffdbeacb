"""One network trained on a few simulated windows, which several checks then share."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from crosscast.arrays import Arrays, Floats
from crosscast.check.outcome import CheckError
from crosscast.check.windows import Windows
from crosscast.errors import UserError
from crosscast.nn import Batch, Network, Task
from crosscast.train.backend import Backend, Engine, Objective, Steps, Trainer
from crosscast.train.trial.running import try_network

RATES, ROUNDS, ROUND_STEPS = (0.003, 0.03, 0.0003), 20, 10


class Trained(NamedTuple):
    first: Arrays
    last: Arrays
    losses: Floats
    learned: bool


class Fit:
    """It trains on squared error whatever the model's `defaults` say, and not until it is asked to."""

    def __init__(self, build: Callable[[Task], Any], task: Task, backend: Backend) -> None:
        self.build = build
        self.task = task
        self.backend = backend
        self.windows = Windows.simulate(task)

    def forecast(self, batch: Batch) -> Floats:
        return self.engine.forward(self.trained.last, batch)

    @cached_property
    def engine(self) -> Engine:
        build = partial(self.build, self.task)
        if isinstance(network := build(), Network):
            try:
                try_network(network, self.task)
            except UserError as error:
                raise CheckError(f"{error.message}\nThe sizes tried: {sizes(self.task)}.") from error
        return self.backend.engine(build, self.task)

    @cached_property
    def trainer(self) -> Trainer:
        return self.engine.trainer(self.windows, Objective(expected_steps=ROUNDS * ROUND_STEPS))

    @cached_property
    def trained(self) -> Trained:
        """At the first of the rates that suits the model."""
        return next((each for each in map(self.train, RATES) if each.learned), None) or self.train(RATES[0])

    @cached_property
    def expected(self) -> Floats:
        """The trained network's forecast of the windows."""
        return self.forecast(self.windows.batch)

    def train(self, rate: float) -> Trained:
        first, target = self.engine.initial_weights(0), self.windows.target
        self.trainer.start(0, first, seed=0)
        steps = Steps(np.tile(np.arange(len(target)), (ROUND_STEPS, 1)), np.full(ROUND_STEPS, rate))
        losses = []
        for _ in range(ROUNDS):
            losses.append(self.trainer.run({0: steps})[0])
            last = self.trainer.weights(0)
            error = self.engine.forward(last, self.windows.batch) - target[..., None]
            if learned := bool(np.mean(error**2) < target.var() / 3):
                break
        return Trained(first, last, np.concatenate(losses), learned)


def sizes(task: Task) -> str:
    names = ("lookback", "horizon", "targets", "outputs", "past", "future", "static", "series")
    return ", ".join(f"{name}={getattr(task, name)}" for name in names)
