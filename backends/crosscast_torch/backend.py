"""The PyTorch backend."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import torch

from crosscast.arrays import Arrays, Floats
from crosscast.errors import UserError
from crosscast.interface.backends import (
    Backend,
    Computation,
    Engine,
    NeutralComputation,
    Objective,
    Trainer,
    WindowSource,
    choose_device,
    count_cost,
)
from crosscast.nn import Batch, Network, Task
from crosscast_torch.lanes import LanedStep
from crosscast_torch.native import ModuleComputation
from crosscast_torch.ops import TorchOps
from crosscast_torch.stacking import stack_sizes
from crosscast_torch.trainer import ReplayTrainer, TorchTrainer


class TorchEngine(Engine):
    def __init__(self, ops: TorchOps, model: Computation, task: Task) -> None:
        self.ops = ops
        self.model = model
        self.series = task.series
        self.cost = count_cost(model.network, task) if isinstance(model, NeutralComputation) else None

    def initial_weights(self, seed: int) -> Arrays:
        return self.model.initial_weights(seed)

    @torch.no_grad()
    def forward(self, weights: Arrays, batch: Batch) -> Floats:
        tensors = {name: self.ops.constant(each) for name, each in weights.items()}
        with self.ops.suited_to(self.cost, len(batch.history)):
            return self.ops.host(self.model(tensors, Batch(*map(self.ops.constant, batch)), None)[0])

    def trainer(self, source: WindowSource, objective: Objective) -> Trainer:
        step = LanedStep(self.ops, self.model, objective)
        step.together = self.series
        if self.cost is None:
            return TorchTrainer(step, source, None)  # a graph would silently freeze any Python state it keeps
        kind = ReplayTrainer if self.ops.device.type == "cuda" else TorchTrainer
        return kind(step, source, self.cost)

    def stack_sizes(self, rows: int) -> range:
        if self.cost is None or not self.model.paddable:
            return range(0)
        parameters = sum(map(math.prod, self.model.shapes.values()))
        return stack_sizes(self.cost, parameters, rows, self.ops.device.type == "cuda")


class TorchBackend(Backend):
    ops: TorchOps

    def __init__(self, device: str = "auto", threads: int = 1) -> None:
        self.device = choose_device(device, "PyTorch", self.count_gpus)
        self.ops = TorchOps(self.device, threads)
        torch.set_num_threads(threads)
        if self.device != "cpu":
            _prepare_gpu(self.device)

    @staticmethod
    def count_gpus() -> int:
        return torch.cuda.device_count() if torch.cuda.is_available() else 0

    def engine(self, build: Callable[[], Any], task: Task) -> Engine:
        built = build()
        if isinstance(built, Network):
            return TorchEngine(self.ops, NeutralComputation(self.ops, built), task)
        if isinstance(built, torch.nn.Module):
            return TorchEngine(self.ops, ModuleComputation(self.ops, build, task), task)
        raise UserError(
            f"{type(built).__name__} is neither a crosscast.nn.Network nor a torch.nn.Module.", "model"
        )


def _prepare_gpu(device: str) -> None:
    torch.cuda.set_device(device)
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.deterministic = True
    # Ours lie in the flat vector of all parameters, so cuDNN packs a copy: one small kernel for each.
    warnings.filterwarnings("ignore", "RNN module weights are not part of single contiguous chunk")
