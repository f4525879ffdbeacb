"""A network written once, for every backend."""

from crosscast import nn


class SkipMLP(nn.Network):
    """A linear forecast, corrected at each step by what is known about that step."""

    uses = ("future",)

    def __init__(self, task: nn.Task, *, hidden: int = 32, dropout: float = 0.0) -> None:
        self.shape = (-1, task.horizon, task.targets, task.outputs)
        self.linear = nn.TimeLinear(task.lookback, task.horizon, task.outputs)
        self.dense = nn.Dense(task.targets * task.outputs + task.future, hidden, dropout=dropout)
        self.correction = nn.Linear(hidden, task.targets * task.outputs)

    def __call__(self, context: nn.Context, batch: nn.Batch) -> nn.Tensor:
        ops = context.ops
        draft = self.linear(context, batch.history)
        by_step = ops.reshape(draft, (-1, draft.shape[1], draft.shape[2] * draft.shape[3]))
        hidden = self.dense(context, nn.join(ops, by_step, batch.future))
        return draft + ops.reshape(self.correction(context, hidden), self.shape)
