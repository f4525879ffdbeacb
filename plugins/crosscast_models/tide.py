"""The time-series dense encoder."""

from itertools import pairwise

from crosscast import nn


class TiDE(nn.Network):
    """TiDE: residual dense blocks over a target and the covariates, beside a linear map (Das et al., 2023).

    Each step's covariates are first reduced to `projection` numbers. The encoder and decoder have `layers`
    blocks each, and give `decoded` numbers per step ahead, which a last block joins with that step's
    covariates. The paper's optional layer normalisation is left out.
    """

    uses = ("past", "future", "static")

    def __init__(
        self,
        task: nn.Task,
        *,
        hidden: int = 128,
        layers: int = 1,
        projection: int = 4,
        decoded: int = 8,
        dropout: float = 0.1,
    ) -> None:
        nn.require_positive(hidden=hidden, layers=layers, projection=projection, decoded=decoded)
        self.task, self.decoded = task, decoded
        self.past = Block(task.past, hidden, projection, dropout) if task.past else None
        self.future = Block(task.future, hidden, projection, dropout) if task.future else None
        behind, ahead = projection * bool(task.past), projection * bool(task.future)
        inputs = task.lookback * (1 + behind) + task.horizon * ahead + task.static
        sizes = [inputs, *[hidden] * (2 * layers - 1), task.horizon * decoded]
        self.blocks = [Block(size, hidden, after, dropout) for size, after in pairwise(sizes)]
        self.temporal = Block(decoded + ahead, hidden, task.outputs, 0.0)
        self.linear = nn.TimeLinear(task.lookback, task.horizon, task.outputs)

    def __call__(self, context: nn.Context, batch: nn.Batch) -> nn.Tensor:
        ops, task = context.ops, self.task
        behind = [self.past(context, batch.past)] if self.past else []
        ahead = [self.future(context, batch.future)] if self.future else []
        covariates = [nn.flatten(ops, part) for part in behind + ahead] + [batch.static] * bool(task.static)
        shared = [nn.repeat_rows(ops, part, task.targets) for part in covariates]
        x = nn.join(ops, nn.split_targets(ops, batch.history), *shared)
        for block in self.blocks:
            x = block(context, x)
        steps = ops.reshape(x, (-1, task.horizon, self.decoded))
        steps = nn.join(ops, steps, *(nn.repeat_rows(ops, part, task.targets) for part in ahead))
        return nn.merge_targets(ops, self.temporal(context, steps), task) + self.linear(
            context, batch.history
        )


class Block(nn.Layer):
    def __init__(self, inputs: int, hidden: int, outputs: int, dropout: float) -> None:
        self.dense = nn.Dense(inputs, hidden)
        self.output = nn.Linear(hidden, outputs)
        self.skip = nn.Linear(inputs, outputs, bias=False)
        self.dropout = nn.Dropout(dropout)

    def __call__(self, context: nn.Context, x: nn.Tensor) -> nn.Tensor:
        return self.dropout(context, self.output(context, self.dense(context, x))) + self.skip(context, x)
