"""A Transformer whose tokens are whole variables."""

import numpy as np

from crosscast import nn


class ITransformer(nn.Network):
    """iTransformer: each variable's standardised window is one token (Liu et al., 2024).

    The variables are the targets of every series in `Task.series`. A covariate's window is a token too, but
    one that only its own series attends to and that no layer updates, so that many of them cost little.
    Unlike in the paper, what is known of the horizon gives tokens as well, each with a learned mark that
    tells it from the others. Attention weights have no dropout.
    """

    uses = ("past", "future")
    joint = True

    def __init__(
        self,
        task: nn.Task,
        *,
        hidden: int = 64,
        heads: int = 4,
        layers: int = 2,
        feedforward: int = 128,
        dropout: float = 0.1,
    ) -> None:
        nn.require_positive(hidden=hidden, layers=layers)
        self.task = task
        self.embed = nn.Linear(task.lookback, hidden)
        self.embed_future = nn.Linear(task.horizon, hidden, bias=False) if task.future else None
        self.marks = nn.Parameter((task.future, hidden), 1.0) if task.future else None
        self.dropout = nn.Dropout(dropout)
        self.encoder = [VariableLayer(task, hidden, heads, feedforward, dropout) for _ in range(layers)]
        self.norm = nn.LayerNorm(hidden)
        self.head = nn.Linear(hidden, task.horizon * task.outputs)

    def __call__(self, context: nn.Context, batch: nn.Batch) -> nn.Tensor:
        ops, task, scale = context.ops, self.task, nn.WindowScale(context.ops, batch.history)

        def tokens(embed: nn.Linear, windows: nn.Tensor) -> nn.Tensor:
            return self.dropout(context, embed(context, ops.transpose(windows, (0, 2, 1))))

        x, parts = tokens(self.embed, scale.history), [tokens(self.embed, batch.past)] if task.past else []
        if self.embed_future and self.marks:
            parts.append(tokens(self.embed_future, batch.future) + context[self.marks])
        covariates = ops.concat(parts, 1) if parts else None
        # An absent series is hidden from the others but not from itself, or it could have nothing to read.
        absent = ops.reshape(1.0 - nn.presence(ops, batch), (-1, 1, 1, task.series * task.targets))
        owners = np.repeat(np.arange(task.series), task.targets)
        mask = absent * ops.constant(-1e9 * (owners[:, None] != owners))
        for layer in self.encoder:
            x = layer(context, x, covariates, mask)
        return scale.restore(nn.merge_targets(ops, self.head(context, self.norm(context, x)), task))


class VariableLayer(nn.Layer):
    """`nn.EncoderLayer` on [batch, targets, hidden], with attention across series and to covariates."""

    def __init__(self, task: nn.Task, hidden: int, heads: int, feedforward: int, dropout: float) -> None:
        self.task, self.parts = task, nn.EncoderLayer(hidden, heads, feedforward, dropout)

    def __call__(
        self, context: nn.Context, x: nn.Tensor, covariates: nn.Tensor, mask: nn.Tensor
    ) -> nn.Tensor:
        return self.parts.after_attention(context, x, self._attend(context, x, covariates, mask))

    def _attend(self, context: nn.Context, x: nn.Tensor, covariates: nn.Tensor, mask: nn.Tensor) -> nn.Tensor:
        ops, task, attention = context.ops, self.task, self.parts.attention
        heads, variables = attention.heads, task.series * task.targets
        width, count = x.shape[2] // heads, task.past + task.future

        def by_head(layer: nn.Linear, tokens: nn.Tensor) -> nn.Tensor:
            """[times, heads, the tokens of all series, width]"""
            shape = (-1, task.series * tokens.shape[1], heads, width)
            return ops.transpose(ops.reshape(layer(context, tokens), shape), (0, 2, 1, 3))

        def within_series(left: nn.Tensor, right: nn.Tensor, axes: tuple[int, ...]) -> nn.Tensor:
            """The product of each series' rows of `left` with its own covariates in `right`."""
            right = ops.transpose(ops.reshape(right, (-1, count, width)), axes)
            product = ops.reshape(left, (-1, task.targets, left.shape[3])) @ right
            return ops.reshape(product, (-1, heads, variables, right.shape[2]))

        query, values = by_head(attention.query, x) / width**0.5, by_head(attention.value, x)
        scores = query @ ops.transpose(by_head(attention.key, x), (0, 1, 3, 2)) + mask
        if count:
            own = within_series(query, by_head(attention.key, covariates), (0, 2, 1))
            shares, own = ops.split(ops.softmax(nn.join(ops, scores, own)), (variables, count))
            attended = shares @ values + within_series(own, by_head(attention.value, covariates), (0, 1, 2))
        else:
            attended = ops.softmax(scores) @ values
        by_row = ops.reshape(ops.transpose(attended, (0, 2, 1, 3)), (-1, *x.shape[1:]))
        return attention.output(context, by_row)
