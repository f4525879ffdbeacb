"""From a summary of the window to a forecast: the head of the recurrent and convolutional networks."""

from collections.abc import Callable

from crosscast.nn import Batch, Context, Layer, Linear, Parameter, Task, Tensor, join, past_inputs
from crosscast_models.window_units import WindowUnits, lag_owners


class RecurrentHead(Layer):
    """Forecasts from what `summarize` makes of the window: [batch, lookback, channels] to [batch, size].

    Given only the target this is one linear map, as in the textbook recipe. Otherwise it adds, for each
    step ahead, two layers that see the summary, that step's future features, the static ones and the step.

    An adaptive task's windows are each divided by a scale of their own, so that what is learnt from a series'
    early rows still holds once it has grown.
    """

    def __init__(self, task: Task, size: int, hidden: int) -> None:
        self.task, self.shape = task, (-1, task.horizon, task.targets, task.outputs)
        self.direct = Linear(size, task.horizon * task.targets * task.outputs)
        self.per_step = StepHead(task, size, hidden) if task.past or task.future or task.static else None

    def __call__(self, context: Context, summarize: Callable[[Tensor], Tensor], batch: Batch) -> Tensor:
        ops = context.ops
        units = WindowUnits(ops, self.task, batch) if self.task.adaptive else None
        batch = units.batch if units else batch
        state = summarize(past_inputs(ops, batch))
        forecast = ops.reshape(self.direct(context, state), self.shape)
        if self.per_step:
            forecast = forecast + self.per_step(context, state, batch)
        return units.restore(forecast) if units else forecast


class StepHead(Layer):
    """The first layer is a sum of parts, so what all steps share is computed once for a window.

    For an adaptive task it also weighs the seasonal lags, each a forecast in itself, and adds them. Two
    layers would need many windows to learn to pass a number through.
    """

    def __init__(self, task: Task, size: int, hidden: int) -> None:
        self.task, self.shape = task, (-1, task.horizon, task.targets, task.outputs)
        self.window = Linear(size + task.static + task.targets * task.adaptive, hidden, bias=False)
        self.future = Linear(task.future, hidden, bias=False) if task.future else None
        self.step = Parameter((task.horizon, hidden), hidden**-0.5)
        self.output = Linear(hidden, task.targets * task.outputs)
        weighs = task.adaptive and task.lags
        self.shares = Linear(hidden, 2 * task.targets * task.lags, gain=0.1) if weighs else None

    def __call__(self, context: Context, state: Tensor, batch: Batch) -> Tensor:
        ops, task = context.ops, self.task
        hidden = self.window(context, join(ops, state, batch.static))[:, None] + context[self.step]
        if self.future:
            hidden = hidden + self.future(context, batch.future)
        hidden = ops.relu(hidden)
        forecast = ops.reshape(self.output(context, hidden), self.shape)
        if not self.shares:
            return forecast
        terms = (self.shares(context, hidden) + 0.5 / task.lags) * batch.future[..., task.lag_channels]
        return forecast + (terms @ ops.constant(lag_owners(task).T))[..., None]
