"""A model's training settings as plain data, and the batches and rates that follow from them."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from crosscast.arrays import Floats, Ints
from crosscast.train.backend import Objective, Steps

# With `epochs: auto` an epoch is one pass, but kept within these steps so that patience means about the same
# on a hundred windows as on ten million.
FEWEST_EPOCH_STEPS, MOST_EPOCH_STEPS = 20, 100
MOST_EPOCHS = 60
UNVALIDATED_EPOCHS = 15


@dataclass(frozen=True)
class Training:
    objective: Objective = field(default_factory=Objective)
    epochs: int | None = None
    steps: int | None = None
    batch_size: int | None = None
    """None is the full batch."""
    learning_rate: float = 1e-3
    keep_best: bool = False
    patience: int | None = None
    least_gain: float = 0.0
    """The share by which the validation loss must fall within `patience` epochs for training to go on."""
    cosine: bool = False
    decay: float = 1.0
    decay_after: int = 1
    row_weights: str | None = None
    """The covariate that holds them."""
    step_weights: tuple[float, ...] = ()

    @property
    def automatic(self) -> bool:
        """Whether it stops by itself."""
        return not (self.epochs or self.steps)


@dataclass(frozen=True, eq=False)
class BatchSchedule:
    """Each step's windows and rate, as a function of the seed and the step's number alone."""

    training: Training
    origins: Ints
    """[windows]; or for a joint model [times, series], whose rows stay together in a batch."""
    seed: int
    validated: bool
    """Whether there are validation rows to stop on."""
    length: int | None = None
    """The number of steps, where it is not the one that `training` gives."""
    chances: Floats | None = None
    """Of each origin to be drawn, for a training that stops by itself. None takes them in shuffled passes."""

    @cached_property
    def batch_size(self) -> int:
        return min(self.training.batch_size or len(self.origins), len(self.origins))

    @cached_property
    def epoch_steps(self) -> int:
        one_pass = math.ceil(len(self.origins) / self.batch_size)
        return (
            min(max(one_pass, FEWEST_EPOCH_STEPS), MOST_EPOCH_STEPS) if self.training.automatic else one_pass
        )

    @cached_property
    def total(self) -> int:
        epochs = self.training.epochs or (MOST_EPOCHS if self.validated else UNVALIDATED_EPOCHS)
        return self.length or self.training.steps or epochs * self.epoch_steps

    def steps(self, start: int, stop: int) -> Steps:
        first, last = start // self.epoch_steps, (stop - 1) // self.epoch_steps
        batches = np.concatenate([self._epoch(epoch) for epoch in range(first, last + 1)])
        skipped = first * self.epoch_steps
        return Steps(batches[start - skipped : stop - skipped], self.rates(np.arange(start, stop)))

    @cached_property
    def _latest(self) -> dict[int, Ints]:
        return {}

    def _epoch(self, epoch: int) -> Ints:
        if epoch not in self._latest:  # a long epoch is asked for in many pieces
            self._latest.clear()
            self._latest[epoch] = self._shuffle(epoch)
        return self._latest[epoch]

    def _shuffle(self, epoch: int) -> Ints:
        random, count = np.random.default_rng([self.seed, epoch]), len(self.origins)
        slots = min(self.epoch_steps, self.total - epoch * self.epoch_steps) * self.batch_size
        if self.chances is not None:
            return random.choice(self.origins, slots, p=self.chances).reshape(slots // self.batch_size, -1)
        wanted = slots if self.training.automatic else min(slots, count)
        passes = [
            random.choice(count, min(count, wanted - done), replace=False) for done in range(0, wanted, count)
        ]
        order = self.origins[np.concatenate(passes)]
        padding = np.full((slots - wanted, *order.shape[1:]), -1)
        return np.concatenate([order, padding]).reshape(slots // self.batch_size, -1)

    def rates(self, steps: Ints) -> Floats:
        training = self.training
        decays = np.maximum(steps // self.epoch_steps + 1 - training.decay_after, 0)
        rates = training.learning_rate * training.decay**decays
        return rates * (1 + np.cos(np.pi * steps / self.total)) / 2 if training.cosine else rates
