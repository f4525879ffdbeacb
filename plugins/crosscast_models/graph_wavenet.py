"""Graph WaveNet."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar

import numpy as np

from crosscast import nn
from crosscast.arrays import Floats
from crosscast_models.recurrent_head import RecurrentHead


class GraphWaveNet(nn.Network):
    """Gated convolutions in time, each followed by diffusion along given and learnt links (Wu et al., 2019).

    Dilations double until they cover the window, and only the steps that reach the forecast are computed.
    Each series also has a learnt identity, layer normalisation replaces batch normalisation, and the forecast
    comes from the same head as `lstm`'s.
    """

    uses = ("past", "future", "static", "links")
    joint = True
    context_seasons = 0
    defaults: ClassVar = {"training": {"scope": "joint"}}

    def __init__(
        self, task: nn.Task, *, hidden: int = 32, hops: int = 2, embedding: int = 10, dropout: float = 0.0
    ) -> None:
        nn.require_positive(hidden=hidden, hops=hops, embedding=embedding)
        self.task, self.hops, self.given = task, hops, _walks(task.adjacency)
        self.start = nn.Linear(task.targets + task.past, hidden)
        self.static = nn.Linear(task.static, hidden, bias=False) if task.static else None
        self.identity = nn.Parameter((task.series, hidden), hidden**-0.5)
        self.ends = [nn.Parameter((task.series, embedding), 1.0) for _ in range(2 * (task.series > 1))]
        walks = hops * (len(self.given) + 1) * (task.series > 1)
        self.blocks = [Block(hidden, walks, dropout) for _ in range(max(task.lookback - 1, 1).bit_length())]
        self.skip = nn.Dense(hidden * (len(self.blocks) + 1), 4 * hidden)
        self.head = RecurrentHead(task, 4 * hidden, 2 * hidden)

    def __call__(self, context: nn.Context, batch: nn.Batch) -> nn.Tensor:
        return self.head(context, partial(self._summarize, context, batch), batch)

    def _summarize(self, context: nn.Context, batch: nn.Batch, inputs: nn.Tensor) -> nn.Tensor:
        ops, task = context.ops, self.task
        x = self.start(context, inputs)
        x = x + self.static(context, batch.static)[:, None] if self.static else x
        x = nn.ungroup_series(ops, nn.group_series(ops, x, task) + context[self.identity][:, None])
        present = nn.group_series(ops, ops.max(nn.presence(ops, batch), 1), task)[:, None]
        walks = [ops.constant(each) for each in self.given]
        if self.ends:
            walks.append(ops.softmax(ops.relu(ops.linear(*(context[each] for each in self.ends)))))
        # A series that is absent passes its share to the others.
        shares = [1.0 / ops.clip(ops.linear(present, each), 1e-3, None) for each in walks]

        def diffuse(x: nn.Tensor) -> list[nn.Tensor]:
            across, reached = ops.transpose(nn.group_series(ops, nn.flatten(ops, x), task), (0, 2, 1)), []
            for walk, share in zip(walks, shares, strict=True):
                spread = across
                for _ in range(self.hops):
                    spread = ops.linear(spread * present, walk) * share
                    reached.append(ops.reshape(ops.transpose(spread, (0, 2, 1)), (-1, *x.shape[1:])))
            return reached

        skips = [x[:, -1]]
        for block in self.blocks:
            x = block(context, x, diffuse)
            skips.append(x[:, -1])
        return self.skip(context, nn.join(ops, *skips))


class Block(nn.Layer):
    """[batch, time, hidden] to half as many steps."""

    def __init__(self, hidden: int, walks: int, dropout: float) -> None:
        self.gates = nn.Linear(2 * hidden, 2 * hidden)
        self.mix = nn.Linear(hidden * (1 + walks), hidden)
        self.dropout, self.norm = nn.Dropout(dropout), nn.LayerNorm(hidden)

    def __call__(
        self, context: nn.Context, x: nn.Tensor, diffuse: Callable[[nn.Tensor], list[nn.Tensor]]
    ) -> nn.Tensor:
        ops, (steps, hidden) = context.ops, x.shape[1:]
        pairs = ops.reshape(nn.pad_time(ops, x, steps % 2), (-1, (steps + 1) // 2, 2 * hidden))
        signal, gate = ops.split(self.gates(context, pairs), (hidden, hidden))
        gated = ops.tanh(signal) * ops.sigmoid(gate)
        mixed = self.mix(context, nn.join(ops, gated, *diffuse(gated)))
        return self.norm(context, pairs[..., hidden:] + self.dropout(context, mixed))


def _walks(adjacency: Floats) -> list[Floats]:
    """The weights along the links and, if that differs, against them. A link to itself adds nothing."""
    adjacency = adjacency * (1 - np.eye(len(adjacency)))
    ways = [adjacency] if np.array_equal(adjacency, adjacency.T) else [adjacency, adjacency.T]
    return [each / np.maximum(each.sum(1, keepdims=True), 1e-300) for each in ways if each.any()]
