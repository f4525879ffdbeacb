"""Crosscast's own forward pass and training step, each compiled by `jax.jit`."""

from collections.abc import Callable
from typing import Any

import jax

from crosscast import UserError
from crosscast.arrays import Arrays, Floats
from crosscast.interface import backends
from crosscast.nn import Batch, Network, Task, Tensor
from crosscast_jax.ops import JaxOps


class CompiledStep(backends.Step):
    @jax.jit(static_argnums=0)
    def __call__(self, state: backends.State, feed: backends.Feed) -> tuple[backends.State, Tensor]:
        return super().__call__(state, feed)


class JaxEngine(backends.Engine):
    def __init__(self, ops: JaxOps, network: Network) -> None:
        self.ops = ops
        self.model = model = backends.NeutralComputation(ops, network)
        self.compiled = jax.jit(lambda weights, batch: model(weights, batch, None)[0])

    def initial_weights(self, seed: int) -> Arrays:
        return self.model.initial_weights(seed)

    def forward(self, weights: Arrays, batch: Batch) -> Floats:
        return self.ops.host(self.compiled(weights, batch))

    def trainer(self, source: backends.WindowSource, objective: backends.Objective) -> backends.Trainer:
        return backends.StepTrainer(CompiledStep(self.ops, self.model, objective), source)


class JaxBackend(backends.Backend):
    ops = JaxOps()

    def __init__(self, device: str = "auto", threads: int = 1) -> None:
        self.device = backends.choose_device(device, "this JAX backend", self.count_gpus)
        jax.config.update("jax_platforms", "cpu")

    def engine(self, build: Callable[[], Any], task: Task) -> backends.Engine:
        network = build()
        if not isinstance(network, Network):
            raise UserError(f"{type(network).__name__} is not a crosscast.nn.Network.", "model")
        return JaxEngine(self.ops, network)
