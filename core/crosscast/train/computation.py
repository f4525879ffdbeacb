"""A network, neutral or native, as a function of named tensors."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np

from crosscast.arrays import Arrays
from crosscast.errors import UserError
from crosscast.nn.layer import Buffer, Context
from crosscast.nn.network import Batch, Network, Task
from crosscast.nn.ops import Ops, Tensor
from crosscast.train.dropout import Masks

Tensors = Mapping[str, Tensor]
BLANK_ROWS = 2


class Computation(ABC):
    name: str
    shapes: dict[str, tuple[int, ...]]
    """Of the trained parameters."""
    buffers: list[str]
    paddable: bool = False
    """Whether rows added to a training batch are sure to leave the others alone."""

    @abstractmethod
    def initial_weights(self, seed: int) -> Arrays: ...

    @abstractmethod
    def __call__(self, weights: Tensors, batch: Batch, key: Tensor | None) -> tuple[Tensor, Tensors]:
        """The output and the buffers that changed. `key` seeds a training pass, and is None in any other."""


class NeutralComputation(Computation):
    def __init__(self, ops: Ops, network: Network) -> None:
        self.ops = ops
        self.network = network
        self.name = type(network).__name__
        self.masks = Masks(ops)
        self.names = {each: name for name, each in network.parameters().items()}
        self.shapes = {name: each.shape for each, name in self.names.items() if not isinstance(each, Buffer)}
        self.buffers = [name for name in self.names.values() if name not in self.shapes]
        self.paddable = not self.buffers  # buffers hold statistics of whole batches

    def initial_weights(self, seed: int) -> Arrays:
        return self.network.initial_weights(seed)

    def __call__(self, weights: Tensors, batch: Batch, key: Tensor | None) -> tuple[Tensor, Tensors]:
        tensors = {each: weights[name] for each, name in self.names.items()}
        context = Context(self.ops, tensors, None if key is None else self.masks.dropper(key))
        output = self.network(context, batch)
        return output, {self.names[each]: value for each, value in context.updates.items()}


def blank_batch(task: Task) -> Batch:
    """Inputs of the right shapes, for finding out a network's sizes."""
    window = (task.lookback, task.targets)
    shapes = (window, window, (task.lookback, task.past), (task.horizon, task.future), (task.static,))
    return Batch(*(np.ones((BLANK_ROWS * task.series, *shape), np.float32) for shape in shapes))


def output_shape(name: str, output: Tensor, task: Task) -> tuple[int, ...]:
    """What to reshape a native model's output to, given what it returned for `blank_batch`."""
    if not hasattr(output, "shape"):
        raise UserError(f"{name} must return one tensor, not a {type(output).__name__}.", "model")
    found, shape = tuple(output.shape), (task.horizon, task.targets, task.outputs)
    rows = BLANK_ROWS * task.series
    if found[:1] != (rows,) or math.prod(found[1:]) != math.prod(shape):
        raise UserError(
            f"{name} returned shape {list(found)} for a batch of {rows}. It must return "
            f"[batch, horizon, targets, outputs], here {[rows, *shape]}, or as many values in a row.",
            "model",
        )
    return (-1, *shape)
