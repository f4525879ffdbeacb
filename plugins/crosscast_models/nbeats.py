"""Neural basis expansion."""

from typing import Literal

import numpy as np

from crosscast import nn
from crosscast.arrays import Floats
from crosscast_models.basis_blocks import BlockChain, View


class NBeats(nn.Network):
    """N-BEATS: a chain of dense blocks, each of which explains part of the window (Oreshkin et al., 2020).

    `basis: generic` leaves the blocks free. `interpretable` chains `blocks` that speak in quadratics, then as
    many that speak in sines and cosines. Blocks share no weights, and this is one network, not an ensemble.
    """

    def __init__(
        self,
        task: nn.Task,
        *,
        basis: Literal["generic", "interpretable"] = "generic",
        blocks: int = 3,
        hidden: int = 128,
        layers: int = 4,
        dropout: float = 0.0,
    ) -> None:
        nn.require_positive(blocks=blocks)
        views = [View()] * blocks
        if basis == "interpretable":
            stacks = [View(1, curves(task.lookback), curves(task.horizon)) for curves in (_powers, _waves)]
            views = [view for view in stacks for _ in range(blocks)]
        self.chain = BlockChain(task, views, hidden, layers, dropout)

    def __call__(self, context: nn.Context, batch: nn.Batch) -> nn.Tensor:
        return self.chain(context, batch.history)


def _powers(steps: int) -> Floats:
    return (np.arange(steps) / steps) ** np.arange(3)[:, None]


def _waves(steps: int) -> Floats:
    angles = 2 * np.pi * np.outer(np.arange(steps // 2 + 1), np.arange(steps)) / steps
    # Scaled so that their sum starts as small for a long window as for a short one.
    return np.concatenate([np.cos(angles), np.sin(angles[1 : (steps + 1) // 2])]) / np.sqrt(steps)
