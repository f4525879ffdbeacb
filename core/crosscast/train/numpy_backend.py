"""The forward-only backend: the float64 reference in tests, and prediction without a framework."""

from collections.abc import Callable
from typing import Any

from crosscast.arrays import Arrays, Floats
from crosscast.errors import UserError
from crosscast.nn.layer import Context
from crosscast.nn.network import Batch, Network, Task
from crosscast.nn.numpy_ops import NumpyOps
from crosscast.nn.ops import Ops
from crosscast.train.backend import Backend, Engine, Objective, Trainer, WindowSource


class NumpyEngine(Engine):
    def __init__(self, ops: Ops, network: Network) -> None:
        self.ops = ops
        self.network = network

    def initial_weights(self, seed: int) -> Arrays:
        return self.network.initial_weights(seed)

    def forward(self, weights: Arrays, batch: Batch) -> Floats:
        tensors = {each: self.ops.constant(weights[name]) for name, each in self.network.parameters().items()}
        return self.network(Context(self.ops, tensors), Batch(*map(self.ops.constant, batch)))

    def trainer(self, source: WindowSource, objective: Objective) -> Trainer:
        raise UserError("the numpy backend only predicts. Train with torch or tensorflow.", "backend")


class NumpyBackend(Backend):
    trains = False

    def __init__(self, device: str = "auto", threads: int = 1) -> None:
        if device not in ("auto", "cpu"):
            raise UserError(f'the numpy backend runs on the CPU, not on "{device}".', "device")
        self.device = "cpu"
        self.ops = NumpyOps()

    def engine(self, build: Callable[[], Any], task: Task) -> Engine:
        return NumpyEngine(self.ops, build())
