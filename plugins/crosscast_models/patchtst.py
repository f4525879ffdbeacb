"""A Transformer over patches."""

import numpy as np

from crosscast import nn


class PatchTST(nn.Network):
    """PatchTST: a Transformer over patches of each target's standardised window (Nie et al., 2023).

    As in the paper, attention scores are not carried from layer to layer, which the authors' code does.
    """

    def __init__(
        self,
        task: nn.Task,
        *,
        patch: int = 16,
        stride: int = 8,
        hidden: int = 16,
        heads: int = 4,
        layers: int = 3,
        feedforward: int = 128,
        dropout: float = 0.1,
    ) -> None:
        nn.require_positive(patch=patch, stride=stride, hidden=hidden, layers=layers)
        if stride > patch:
            raise ValueError(f"stride ({stride}) must not exceed patch ({patch}), or steps would be skipped")
        # Counted back from one stride past the origin. Steps outside the window repeat its nearest value.
        count = max(-((patch - task.lookback) // stride), 0) + 2
        starts = task.lookback - patch + stride * (np.arange(count) - count + 2)
        self.steps = np.clip(starts[:, None] + np.arange(patch), 0, task.lookback - 1)
        self.task = task
        self.embed = nn.Linear(patch, hidden)
        self.position = nn.Parameter((count, hidden), 0.02)
        self.dropout = nn.Dropout(dropout)
        self.encoder = [
            nn.EncoderLayer(hidden, heads, feedforward, dropout, nn.BatchNorm) for _ in range(layers)
        ]
        self.head = nn.Linear(count * hidden, task.horizon * task.outputs)

    def __call__(self, context: nn.Context, batch: nn.Batch) -> nn.Tensor:
        ops, scale = context.ops, nn.WindowScale(context.ops, batch.history)
        patches = ops.take(nn.split_targets(ops, scale.history), ops.constant(self.steps), 1)
        x = self.dropout(context, self.embed(context, patches) + context[self.position])
        for layer in self.encoder:
            x = layer(context, x)
        return scale.restore(nn.merge_targets(ops, self.head(context, nn.flatten(ops, x)), self.task))
