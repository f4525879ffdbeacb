"""A recurrent network over segments."""

from typing import ClassVar

from crosscast import nn


class SegRNN(nn.Network):
    """SegRNN: a GRU reads each target a segment at a time, and decodes all at once (Lin et al., 2023).

    Each segment ahead is one more step of the same GRU from the last state, given embeddings of its position
    and its target. `segment` defaults to the season, but at most a quarter of the window.
    """

    context_seasons = 4
    defaults: ClassVar = {"features": {"center": "last"}}

    def __init__(
        self, task: nn.Task, *, segment: int | None = None, hidden: int = 128, dropout: float = 0.1
    ) -> None:
        nn.require_positive(segment=segment)
        if hidden < 2:
            raise ValueError(f"hidden must be at least 2, not {hidden}")
        self.task, self.hidden = task, hidden
        self.segment = segment or max(min(task.season, task.lookback // 4), 1)
        self.ahead = -(-task.horizon // self.segment)
        self.embed = nn.Dense(self.segment, hidden)
        self.gru = nn.GRU(hidden, hidden)
        unit_variance = 3**0.5
        self.position = nn.Parameter((self.ahead, hidden // 2), unit_variance)
        self.target = nn.Parameter((task.targets, 1, hidden - hidden // 2), unit_variance)
        self.dropout = nn.Dropout(dropout)
        self.head = nn.Linear(hidden, self.segment * task.outputs)

    def __call__(self, context: nn.Context, batch: nn.Batch) -> nn.Tensor:
        ops, task, half = context.ops, self.task, self.hidden // 2
        embedded = self.embed(context, nn.segments(ops, nn.split_targets(ops, batch.history), self.segment))
        state = nn.repeat_rows(ops, self.gru(context, embedded)[:, -1], self.ahead)
        blank = ops.reshape(state * 0.0, (-1, task.targets, self.ahead, self.hidden))
        cues = nn.join(
            ops, blank[..., :half] + context[self.position], blank[..., half:] + context[self.target]
        )
        decoded = self.gru(context, ops.reshape(cues, (-1, 1, self.hidden)), state)
        forecast = self.head(context, self.dropout(context, decoded))
        steps = ops.reshape(forecast, (-1, self.ahead * self.segment, task.outputs))
        return nn.merge_targets(ops, steps[:, : task.horizon], task)
