"""The temporal fusion Transformer."""

import numpy as np

from crosscast import nn
from crosscast_models.window_units import WindowUnits

UNITS = 4
"""In each channel's own network."""


class TFT(nn.Network):
    """TFT: selected inputs, a recurrent encoder and decoder, then causal attention (Lim et al., 2021).

    The recurrent layers are GRUs, since `nn.LSTM` cannot start from the static context. Every channel is a
    variable, and its own network is a few gated units instead of a whole gated residual network. Each window
    has its own scale, and the step ahead is one more known input.
    """

    uses = ("past", "future", "static")
    context_seasons = 0

    def __init__(self, task: nn.Task, *, hidden: int = 32, heads: int = 4, dropout: float = 0.1) -> None:
        nn.require_positive(hidden=hidden, heads=heads)
        self.task = task
        self.static = Selection(task.static + task.targets, hidden, dropout, conditional=False)
        self.contexts = [GatedResidual(hidden, hidden, dropout) for _ in range(3)]
        self.past = Selection(task.targets + task.past, hidden, dropout)
        self.future = Selection(task.future + 1, hidden, dropout)
        self.encoder, self.decoder = nn.GRU(hidden, hidden), nn.GRU(hidden, hidden)
        self.enrich = GatedResidual(hidden, hidden, dropout, conditional=True)
        self.attention = InterpretableAttention(hidden, heads)
        self.feedforward = GatedResidual(hidden, hidden, dropout)
        self.gates = [Gate(hidden, hidden, rate) for rate in (dropout, dropout, 0.0)]
        self.head = nn.Linear(hidden, task.targets * task.outputs)

    def __call__(self, context: nn.Context, batch: nn.Batch) -> nn.Tensor:
        ops, horizon = context.ops, self.task.horizon
        units = WindowUnits(ops, self.task, batch)
        batch = units.batch
        static = self.static(context, batch.static[:, None])
        for_selection, for_state, for_enrichment = (each(context, static) for each in self.contexts)
        steps = batch.history[:, :1, :1] * 0.0 + ops.constant(np.linspace(-1, 1, horizon)[:, None])
        past = self.past(context, nn.past_inputs(ops, batch), for_selection)
        future = self.future(context, nn.join(ops, batch.future, steps), for_selection)
        encoded = self.encoder(context, past, for_state[:, 0])
        states = ops.concat([encoded, self.decoder(context, future, encoded[:, -1])], 1)
        local = self.gates[0](context, states, ops.concat([past, future], 1))
        enriched = self.enrich(context, local, for_enrichment)
        ahead = enriched[:, -horizon:]
        x = self.gates[1](context, self.attention(context, ahead, enriched), ahead)
        x = self.gates[2](context, self.feedforward(context, x), local[:, -horizon:])
        return units.restore(self.head(context, x))


class Gate(nn.Layer):
    """Adds a gated linear unit of `x` to `skip`, and normalises the sum."""

    def __init__(self, inputs: int, outputs: int, dropout: float) -> None:
        self.dropout = nn.Dropout(dropout)
        self.value, self.gate = nn.Linear(inputs, outputs), nn.Linear(inputs, outputs)
        self.norm = nn.LayerNorm(outputs)

    def __call__(self, context: nn.Context, x: nn.Tensor, skip: nn.Tensor) -> nn.Tensor:
        x = self.dropout(context, x)
        return self.norm(context, skip + self.value(context, x) * context.ops.sigmoid(self.gate(context, x)))


class GatedResidual(nn.Layer):
    """[batch, time, size] to the same shape. If conditional, it also reads `static` [batch, 1, hidden]."""

    def __init__(self, size: int, hidden: int, dropout: float, conditional: bool = False) -> None:
        self.first, self.second = nn.Linear(size, hidden), nn.Linear(hidden, hidden)
        self.static = nn.Linear(hidden, hidden, bias=False) if conditional else None
        self.gate = Gate(hidden, size, dropout)

    def __call__(self, context: nn.Context, x: nn.Tensor, static: nn.Tensor = None) -> nn.Tensor:
        ops, hidden = context.ops, self.first(context, x)
        if self.static:
            hidden = hidden + self.static(context, static)
        positive = ops.relu(hidden)
        elu = positive + ops.exp(hidden - positive) - 1.0
        return self.gate(context, self.second(context, elu), x)


class Selection(nn.Layer):
    """[batch, time, channels] to [batch, time, hidden]: each channel's embedding, weighted by a softmax."""

    def __init__(self, channels: int, hidden: int, dropout: float, conditional: bool = True) -> None:
        self.scores = GatedResidual(channels, hidden, dropout, conditional)
        self.slope, self.offset = nn.Parameter((UNITS, channels), 1.0), nn.Parameter((UNITS, channels), 1.0)
        self.embed = nn.Linear(UNITS * channels, hidden)

    def __call__(self, context: nn.Context, x: nn.Tensor, static: nn.Tensor = None) -> nn.Tensor:
        ops, steps, channels = context.ops, x.shape[1], x.shape[2]
        # Weights that average 1 keep the sum from shrinking as channels are added.
        weighted = x * ops.softmax(self.scores(context, x, static)) * float(channels)
        gates = ops.sigmoid(x[:, :, None] * context[self.slope] + context[self.offset])
        return self.embed(context, ops.reshape(weighted[:, :, None] * gates, (-1, steps, UNITS * channels)))


class InterpretableAttention(nn.Layer):
    """The last steps of `x` attend to themselves and earlier ones. The heads share their values."""

    def __init__(self, hidden: int, heads: int) -> None:
        if hidden % heads:
            raise ValueError(f"hidden ({hidden}) must be a multiple of heads ({heads})")
        self.heads, self.width = heads, hidden // heads
        self.query, self.key = nn.Linear(hidden, hidden, bias=False), nn.Linear(hidden, hidden, bias=False)
        self.value = nn.Linear(hidden, self.width, bias=False)
        self.output = nn.Linear(self.width, hidden, bias=False)

    def __call__(self, context: nn.Context, last: nn.Tensor, x: nn.Tensor) -> nn.Tensor:
        ops, queries, keys = context.ops, last.shape[1], x.shape[1]
        query = ops.reshape(
            self.query(context, last) / self.width**0.5, (-1, queries, self.heads, self.width)
        )
        key = ops.reshape(self.key(context, x), (-1, keys, self.heads, self.width))
        scores = ops.transpose(query, (0, 2, 1, 3)) @ ops.transpose(key, (0, 2, 3, 1))
        later = np.triu(np.full((queries, keys), -1e9), keys - queries + 1)
        shares = ops.mean(ops.softmax(scores + ops.constant(later)), 1)
        return self.output(context, shares @ self.value(context, x))
