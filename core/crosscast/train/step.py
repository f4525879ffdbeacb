"""One training step, as a pure function of the state that a backend may trace, capture or stack."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np

from crosscast.arrays import Arrays
from crosscast.errors import UserError
from crosscast.nn.ops import Ops, Tensor
from crosscast.train import optimizers
from crosscast.train.backend import Examples, Objective
from crosscast.train.computation import Computation, Tensors
from crosscast.train.losses import mean_loss
from crosscast.train.optimizers import State

BUFFER = "buffers/"


class Feed(NamedTuple):
    """All that differs from one step to the next."""

    examples: Examples
    """With `shares` in place of the weights."""
    key: Tensor
    coefficients: Tensor


class Step:
    """The parameters are kept in one flat vector, so the optimiser costs a few operations in all."""

    def __init__(self, ops: Ops, model: Computation, objective: Objective) -> None:
        if not model.shapes:
            raise UserError(f"{model.name} has no parameters to train.", "model")
        self.ops = ops
        self.model = model
        self.objective = objective
        self.sizes = [math.prod(shape) for shape in model.shapes.values()]

    def initial_state(self, weights: Arrays) -> Arrays:
        flat = np.concatenate([np.ravel(weights[name]) for name in self.model.shapes], dtype=np.float32)
        buffers = {BUFFER + name: np.array(weights[name]) for name in self.model.buffers}
        return optimizers.initial_state(self.objective, flat) | buffers

    def weights(self, state: State) -> Arrays:
        flat = self.ops.host(state.get("average", state["parameters"]))
        parts = zip(self.model.shapes.items(), np.split(flat, np.cumsum(self.sizes)[:-1]), strict=True)
        buffers = {name: self.ops.host(state[BUFFER + name]) for name in self.model.buffers}
        return {name: part.reshape(shape) for (name, shape), part in parts} | buffers

    def __call__(self, state: State, feed: Feed) -> tuple[State, Tensor]:
        """The next state, and the loss before the update."""
        loss, gradient, updates = self.gradient(state, feed)
        changed = optimizers.update(self.ops, self.objective, state, gradient, feed.coefficients)
        return state | changed | {BUFFER + name: value for name, value in updates.items()}, loss

    def gradient(self, state: State, feed: Feed) -> tuple[Tensor, Tensor, Tensors]:
        """The loss, its gradient as one flat vector, and the buffers that changed."""
        ops, shapes = self.ops, self.model.shapes.values()
        replicas = tuple(state["parameters"].shape[:-1])  # () unless a backend has stacked several
        parts = zip(ops.split(state["parameters"], self.sizes), shapes, strict=True)
        parameters = [ops.reshape(part, (*replicas, *shape)) for part, shape in parts]
        buffers = {name: state[BUFFER + name] for name in self.model.buffers}
        (loss, updates), gradients = ops.differentiate(
            lambda each: self.loss(each, buffers, feed), parameters
        )
        gradient = ops.concat([ops.reshape(each, (*replicas, -1)) for each in gradients], len(replicas))
        return loss, gradient, updates

    def loss(self, parameters: Sequence[Tensor], buffers: Tensors, feed: Feed) -> tuple[Tensor, Tensors]:
        batch, target, weight, units = feed.examples
        weights = dict(zip(self.model.shapes, parameters, strict=True), **buffers)
        with self.ops.bfloat16() if self.objective.precision == "bfloat16" else nullcontext():
            output, updates = self.model(weights, batch, feed.key)
        return mean_loss(self.ops, self.objective, output, target, weight, units), updates
