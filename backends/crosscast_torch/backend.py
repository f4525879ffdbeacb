"""The PyTorch backend."""

from collections.abc import Callable
from typing import Any

import torch

from crosscast.arrays import Arrays, Floats
from crosscast.nn.network import Batch, Task
from crosscast.train.backend import Backend, Engine, Objective, Source, Trainer
from crosscast.train.devices import choose_device
from crosscast.train.step import Model, NeutralModel, Step
from crosscast.train.trainer import StepTrainer
from crosscast_torch.ops import TorchOps


class TorchEngine(Engine):
    def __init__(self, ops: TorchOps, model: Model) -> None:
        self.ops = ops
        self.model = model

    def initial_weights(self, seed: int) -> Arrays:
        return self.model.initial_weights(seed)

    def forward(self, weights: Arrays, batch: Batch) -> Floats:
        tensors = {name: self.ops.constant(each) for name, each in weights.items()}
        with torch.no_grad():
            return self.ops.host(self.model(tensors, Batch(*map(self.ops.constant, batch)), None)[0])

    def trainer(self, source: Source, objective: Objective) -> Trainer:
        return Eager(Step(self.ops, self.model, objective), source)


class Eager(StepTrainer):
    def run_plans(self, plans):
        with torch.no_grad():
            return super().run_plans(plans)


class TorchBackend(Backend):
    ops: TorchOps

    def __init__(self, device: str = "auto", threads: int = 1) -> None:
        self.device = choose_device(device, "PyTorch", torch.cuda.device_count)
        self.ops = TorchOps(self.device)
        torch.set_num_threads(threads)

    def engine(self, build: Callable[[], Any], task: Task) -> Engine:
        return TorchEngine(self.ops, NeutralModel(self.ops, build()))
