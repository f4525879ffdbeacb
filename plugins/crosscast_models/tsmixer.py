"""Dense layers that alternate between time and variables."""

from crosscast import nn
from crosscast_models.window_units import WindowUnits


class TSMixer(nn.Network):
    """TSMixer: blocks mix the standardised window over time, then over variables (Chen et al., 2023).

    The variables are the targets of every series in `Task.series`. With covariates, the paper's extended
    model runs beside that on each series alone, and the two forecasts are added. Blocks use layer
    normalisation within a series, where the paper's benchmarks use batch normalisation, and standardising
    has no learned scale.
    """

    uses = ("past", "future", "static")
    joint = True

    def __init__(self, task: nn.Task, *, hidden: int = 32, blocks: int = 2, dropout: float = 0.1) -> None:
        nn.require_positive(hidden=hidden, blocks=blocks)
        self.blocks = [
            (TimeMixing(task.lookback, task.targets, dropout), VariableMixing(task, hidden, dropout))
            for _ in range(blocks)
        ]
        self.head = nn.TimeLinear(task.lookback, task.horizon, task.outputs)
        covariates = task.past or task.future or task.static
        self.extension = Extension(task, hidden, blocks, dropout) if covariates else None

    def __call__(self, context: nn.Context, batch: nn.Batch) -> nn.Tensor:
        scale, present = nn.WindowScale(context.ops, batch.history), nn.presence(context.ops, batch)
        x = scale.history
        for time, variables in self.blocks:
            x = variables(context, time(context, x), present)
        forecast = scale.restore(self.head(context, x))
        return forecast + self.extension(context, batch) if self.extension else forecast


class Extension(nn.Layer):
    """TSMixer-Ext: the past is projected onto the horizon, and mixed there with what is known of it."""

    def __init__(self, task: nn.Task, hidden: int, blocks: int, dropout: float) -> None:
        self.task, static = task, task.static + task.targets
        self.align = nn.TimeLinear(task.lookback, task.horizon)
        self.past = FeatureMixing(task.targets + task.past, static, hidden, dropout)
        self.future = FeatureMixing(task.future, static, hidden, dropout) if task.future else None
        widths = [2 * hidden if task.future else hidden] + [hidden] * (blocks - 1)
        self.blocks = [
            (TimeMixing(task.horizon, width, dropout), FeatureMixing(width, static, hidden, dropout))
            for width in widths
        ]
        self.head = nn.Linear(hidden, task.targets * task.outputs)

    def __call__(self, context: nn.Context, batch: nn.Batch) -> nn.Tensor:
        units = WindowUnits(context.ops, self.task, batch)
        ops, batch = context.ops, units.batch
        x = self.past(context, self.align(context, nn.past_inputs(ops, batch))[..., 0], batch.static)
        if self.future:
            x = nn.join(ops, x, self.future(context, batch.future, batch.static))
        for time, features in self.blocks:
            x = features(context, time(context, x), batch.static)
        return units.restore(self.head(context, x))


class WindowNorm(nn.LayerNorm):
    """Layer normalisation over both the steps and the channels of [batch, time, channels]."""

    def __call__(self, context: nn.Context, x: nn.Tensor) -> nn.Tensor:
        return context.ops.reshape(super().__call__(context, nn.flatten(context.ops, x)), (-1, *x.shape[1:]))


class TimeMixing(nn.Layer):
    """[batch, steps, channels] to the same shape, with one dense layer along time for all channels."""

    def __init__(self, steps: int, channels: int, dropout: float) -> None:
        self.norm, self.dense = WindowNorm(steps * channels), nn.Dense(steps, steps, dropout=dropout)

    def __call__(self, context: nn.Context, x: nn.Tensor) -> nn.Tensor:
        by_channel = context.ops.transpose(self.norm(context, x), (0, 2, 1))
        return x + context.ops.transpose(self.dense(context, by_channel), (0, 2, 1))


class VariableMixing(nn.Layer):
    """[batch, lookback, targets] to the same shape, with two layers across all series at each step."""

    def __init__(self, task: nn.Task, hidden: int, dropout: float) -> None:
        self.task, self.norm = task, WindowNorm(task.lookback * task.targets)
        self.dense = nn.Dense(task.series * task.targets, hidden, dropout=dropout)
        self.output = nn.Linear(hidden, task.series * task.targets)
        self.dropout = nn.Dropout(dropout)

    def __call__(self, context: nn.Context, x: nn.Tensor, present: nn.Tensor) -> nn.Tensor:
        ops, task = context.ops, self.task
        grouped = nn.group_series(ops, self.norm(context, x) * present[:, None], task)
        by_step = ops.reshape(
            ops.transpose(grouped, (0, 2, 1, 3)), (-1, task.lookback, task.series * task.targets)
        )
        mixed = self.dropout(context, self.output(context, self.dense(context, by_step)))
        mixed = ops.reshape(mixed, (-1, task.lookback, task.series, task.targets))
        return x + nn.ungroup_series(ops, ops.transpose(mixed, (0, 2, 1, 3)))


class FeatureMixing(nn.Layer):
    """[batch, steps, inputs] to [batch, steps, hidden], with two layers that also read the static inputs."""

    def __init__(self, inputs: int, static: int, hidden: int, dropout: float) -> None:
        self.dense = nn.Dense(inputs + static, hidden, dropout=dropout)
        self.output = nn.Linear(hidden, hidden)
        self.skip = None if inputs == hidden else nn.Linear(inputs, hidden, bias=False)
        self.dropout = nn.Dropout(dropout)

    def __call__(self, context: nn.Context, x: nn.Tensor, static: nn.Tensor) -> nn.Tensor:
        hidden = self.dense(context, nn.join(context.ops, x, nn.repeat(context.ops, static, x.shape[1])))
        return self.dropout(context, self.output(context, hidden)) + (
            self.skip(context, x) if self.skip else x
        )
