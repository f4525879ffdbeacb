"""Refuses a network that cannot run, or work that cannot fit in memory, before anything is allocated."""

import math

import psutil

from crosscast.errors import UserError
from crosscast.features.evidence import Evidence
from crosscast.models.recipe import Recipe
from crosscast.nn.network import Network, Task
from crosscast.train.trial.running import try_network

# Weights, gradient, two moments, the average and the best so far, in float32.
BYTES_PER_PARAMETER = 6 * 4


def check_forecasts_fit(origins: int, horizon: int, targets: int, levels: int) -> None:
    """A job's forecasts are held in float64, before and after post-processing."""
    needed, memory = 16 * origins * horizon * targets * (1 + levels), psutil.virtual_memory().total
    if needed > memory:
        raise UserError(
            f"scoring {origins:,} windows of {horizon:,} steps needs at least {needed / 1e9:,.0f} GB, and "
            f"this machine has {memory / 1e9:.0f}. Raise window.stride, or shorten split.test.",
            "window.stride",
        )


def check_network(network: Network, task: Task, recipe: Recipe, evidence: Evidence) -> None:
    """Also refuses a network that fails its trial pass."""
    _check_memory(network, task, recipe, evidence)  # first, since the trial builds the network's constants
    try_network(network, task)


def _check_memory(network: Network, task: Task, recipe: Recipe, evidence: Evidence) -> None:
    """The estimate is a lower bound, so whatever is refused would certainly have run out."""
    assert recipe.training is not None
    shapes = {name: each.shape for name, each in network.parameters().items()}
    parameters = sum(map(math.prod, shapes.values()))
    windows = int(evidence.lengths.max() if recipe.per_series else evidence.lengths.sum())
    batch = min(recipe.training.batch_size or windows, windows)
    # A recurrent layer keeps every gate at every step for its backward pass.
    gates = sum(shape[0] for name, shape in shapes.items() if name.endswith("state_weight"))
    per_window = task.lookback * (2 * task.targets + task.past) + task.horizon * (
        task.future + 2 * task.targets
    )
    per_window += gates * (task.lookback if recipe.features.uses else 1)
    memory = psutil.virtual_memory().total
    for needed, what, fix in (
        (BYTES_PER_PARAMETER * parameters, f"its {parameters:,} parameters need", "Make the model smaller"),
        (
            4 * batch * per_window,
            f"a batch of {batch:,} windows needs",
            "Lower training.batch_size or the lookback",
        ),
    ):
        if needed > memory:
            raise UserError(
                f"{what} at least {needed / 1e9:,.0f} GB, and this machine has {memory / 1e9:.0f}. {fix}."
            )
