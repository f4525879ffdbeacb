"""From a summary of the window to a forecast: the head of the recurrent and convolutional networks."""

from crosscast.nn import Batch, Context, Layer, Linear, Parameter, Task, Tensor, join


class RecurrentHead(Layer):
    """[batch, size] to [batch, horizon, targets, outputs].

    Given only the target this is one linear map, as in the textbook recipe. Otherwise it adds, for each
    step ahead, two layers that see the summary, that step's future features, the static ones and the step.
    """

    def __init__(self, task: Task, size: int, hidden: int) -> None:
        self.shape = (-1, task.horizon, task.targets, task.outputs)
        self.direct = Linear(size, task.horizon * task.targets * task.outputs)
        self.per_step = StepHead(task, size, hidden) if task.past or task.future or task.static else None

    def __call__(self, context: Context, state: Tensor, batch: Batch) -> Tensor:
        forecast = context.ops.reshape(self.direct(context, state), self.shape)
        if self.per_step:
            forecast = forecast + context.ops.reshape(self.per_step(context, state, batch), self.shape)
        return forecast


class StepHead(Layer):
    """The first layer is a sum of parts, so what all steps share is computed once for a window."""

    def __init__(self, task: Task, size: int, hidden: int) -> None:
        self.window = Linear(size + task.static, hidden, bias=False)
        self.future = Linear(task.future, hidden, bias=False) if task.future else None
        self.step = Parameter((task.horizon, hidden), hidden**-0.5)
        self.output = Linear(hidden, task.targets * task.outputs)

    def __call__(self, context: Context, state: Tensor, batch: Batch) -> Tensor:
        hidden = self.window(context, join(context.ops, state, batch.static))[:, None] + context[self.step]
        if self.future:
            hidden = hidden + self.future(context, batch.future)
        return self.output(context, context.ops.relu(hidden))
