"""A complete trainer for any backend with gradients. Real backends override how the steps are run."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from crosscast.arrays import Arrays, Floats, Ints
from crosscast.nn.network import Batch
from crosscast.nn.ops import Tensor
from crosscast.train.backend import Examples, Steps, Trainer, WindowSource
from crosscast.train.dropout import step_keys
from crosscast.train.losses import shares
from crosscast.train.optimizers import State, coefficients
from crosscast.train.step import Feed, Step

GATHERED = 2**20
"""Values gathered at a time: enough to spread the cost of a call over many small steps, yet stay in cache."""


class StepPlan(NamedTuple):
    """A replica's next steps, along the first axis of each array. A stack has its replicas on the second."""

    origins: Ints
    keys: Ints
    coefficients: Floats

    @property
    def sizes(self) -> Ints:
        """The real rows of each batch. A batch that has none keeps one row of padding."""
        return (self.origins >= 0).sum(-1).reshape(len(self.origins), -1).max(1, initial=1)

    def chunks(self, steps: int) -> Iterator[StepPlan]:
        for start in range(0, len(self.origins), steps):
            yield self.part(slice(start, start + steps))

    def part(self, *at: slice) -> StepPlan:
        return StepPlan(self.origins[at], self.keys[at], self.coefficients[at])


def map_examples(function: Callable[[Tensor], Tensor], examples: Examples) -> Examples:
    batch, target, weight, units = examples
    return Examples(
        Batch(*map(function, batch)), function(target), function(weight), (*map(function, units),)
    )


class StepTrainer(Trainer):
    def __init__(self, step: Step, source: WindowSource) -> None:
        self.step = step
        self.ops = step.ops
        self.source = source.on(step.ops)
        self.states: dict[int, State] = {}
        self.seeds: dict[int, int] = {}
        self.counts: dict[int, int] = {}
        self.filler = 0
        """A valid origin, gathered in place of padding."""

    def start(self, replica: int, weights: Arrays, seed: int) -> None:
        self.seeds[replica] = seed
        self.restore(replica, self.step.initial_state(weights) | {"step": np.array(0)})

    def weights(self, replica: int) -> Arrays:
        return self.step.weights(self.states[replica])

    def snapshot(self, replica: int) -> Arrays:
        state = {name: self.ops.host(each) for name, each in self.states[replica].items()}
        return state | {"step": np.array(self.counts[replica])}

    def restore(self, replica: int, snapshot: Arrays) -> None:
        self.counts[replica] = int(snapshot["step"].item())
        self.states[replica] = {
            name: self.ops.constant(snapshot[name]) for name in snapshot if name != "step"
        }

    def run(self, steps: Mapping[int, Steps]) -> dict[int, Floats]:
        plans = {replica: self._plan(replica, each) for replica, each in steps.items() if len(each.rates)}
        losses = self.run_plans(plans) if plans else {}
        return {replica: losses.get(replica, np.zeros(0, np.float32)) for replica in steps}

    def run_plans(self, plans: Mapping[int, StepPlan]) -> dict[int, Floats]:
        """Advance each replica's state, and return its losses."""
        losses = {}
        for replica, plan in plans.items():
            self.states[replica], losses[replica] = self.run_plan(self.states[replica], plan)
        return {replica: self.ops.host(each) for replica, each in losses.items()}

    def run_plan(self, state: State, plan: StepPlan) -> tuple[State, Tensor]:
        losses = []
        for chunk in plan.chunks(max(GATHERED // (plan.origins[0].size * self._values_per_row), 1)):
            state, part = self.run_chunk(state, chunk)
            losses.append(part)
        return state, self.ops.concat(losses, 0)

    def run_chunk(self, state: State, plan: StepPlan) -> tuple[State, Tensor]:
        """One step after another, each on its real rows alone."""
        examples = self.gather(plan.origins)
        keys, rows = self.ops.constant(plan.keys), self.ops.constant(plan.coefficients)
        replicas, losses = (slice(None),) * (plan.origins.ndim - 2), []
        for index, size in enumerate(plan.sizes.tolist()):
            at = index if size == plan.origins.shape[-1] else (index, *replicas, slice(size))
            state, loss = self.step(
                state, Feed(map_examples(itemgetter(at), examples), keys[index], rows[index])
            )
            losses.append(loss)
        return state, self.ops.stack(losses, 0)

    def gather(self, origins: Ints) -> Examples:
        """The examples at origins of any shape, which become their leading axes."""
        return self.examples(*map(self.ops.constant, self.unpadded(origins)))

    def unpadded(self, origins: Ints) -> tuple[Ints, Floats]:
        """Origins that are all valid, and the weight of each."""
        return np.where(origins < 0, self.filler, origins), (origins >= 0).astype(np.float32)

    def examples(self, origins: Tensor, real: Tensor) -> Examples:
        ops = self.ops
        flat = self.source.examples(ops.reshape(origins, (-1,)))
        flat = flat._replace(weight=flat.weight * ops.reshape(real, (-1, 1, 1)))
        examples = map_examples(lambda each: ops.reshape(each, (*origins.shape, *each.shape[1:])), flat)
        return examples._replace(weight=shares(ops, examples.weight))

    @cached_property
    def _values_per_row(self) -> int:
        batch, target, weight, units = self.gather(np.array([self.filler]))
        return sum(math.prod(each.shape) for each in (*batch, target, weight, *units))

    def _plan(self, replica: int, steps: Steps) -> StepPlan:
        first, count = self.counts[replica], len(steps.rates)
        self.counts[replica] += count
        if (highest := int(steps.origins.max())) >= 0:
            self.filler = highest
        rows = coefficients(
            self.step.objective, first + np.arange(count), np.asarray(steps.rates, np.float64)
        )
        return StepPlan(steps.origins, step_keys(self.seeds[replica], first, count), rows)
