"""Neural hierarchical interpolation."""

import numpy as np

from crosscast import nn
from crosscast.arrays import Floats
from crosscast_models.basis_blocks import BlockChain, View


class NHits(nn.Network):
    """N-HiTS: N-BEATS blocks that work from coarse to fine (Challu et al., 2023).

    There is a block for each of `rates`. It sees the maximum of every that many steps, and gives one value
    for every that many, joined by straight lines. The paper sets those two rates separately.
    """

    def __init__(
        self,
        task: nn.Task,
        *,
        rates: tuple[int, ...] = (4, 2, 1),
        hidden: int = 128,
        layers: int = 2,
        dropout: float = 0.0,
    ) -> None:
        if min(rates, default=0) < 1:
            raise ValueError(f"rates must hold one or more numbers, each at least 1, not {list(rates)}")
        views = [View(rate, _lines(task.lookback, rate), _lines(task.horizon, rate)) for rate in rates]
        self.chain = BlockChain(task, views, hidden, layers, dropout)

    def __call__(self, context: nn.Context, batch: nn.Batch) -> nn.Tensor:
        return self.chain(context, batch.history)


def _lines(steps: int, rate: int) -> Floats | None:
    """[knots, steps] The weights of linear interpolation between evenly spaced knots."""
    if rate == 1:
        return None
    knots = -(-steps // rate)
    return np.maximum(1 - np.abs(np.linspace(0, knots - 1, steps) - np.arange(knots)[:, None]), 0)
