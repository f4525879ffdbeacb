"""An autoregressive recurrent network."""

from typing import ClassVar

from crosscast import nn
from crosscast_models.window_units import WindowUnits


class DeepAR(nn.Network):
    """DeepAR: an LSTM that is fed its last forecast, on windows of one scale (Salinas et al., 2020).

    The paper's one network reads true values in training and samples afterwards. Here `layers` encode the
    window, and a decoder of one layer is always fed its own location, output 0, so that training sees the
    errors that build up over the horizon. Each step also gets the encoder's last state and the covariates.
    """

    uses = ("past", "future", "static")
    context_seasons = 0
    defaults: ClassVar = {"training": {"loss": "likelihood"}}

    def __init__(self, task: nn.Task, *, hidden: int = 40, layers: int = 1, dropout: float = 0.0) -> None:
        self.task = task
        static = task.static + task.targets
        self.encoder = nn.RecurrentStack(nn.LSTM, task.targets + task.past + static, hidden, layers, dropout)
        self.decoder = nn.LSTM(task.targets + task.future + static + hidden, hidden)
        self.head = nn.Linear(hidden, task.targets * task.outputs, bias=False)
        self.direct = nn.Linear(task.future + static, task.targets * task.outputs, gain=0.1)

    def __call__(self, context: nn.Context, batch: nn.Batch) -> nn.Tensor:
        ops, task, decoder = context.ops, self.task, self.decoder
        units = WindowUnits(ops, task, batch)
        batch = units.batch
        window = nn.join(ops, nn.past_inputs(ops, batch), nn.repeat(ops, batch.static, task.lookback))
        summary = nn.repeat(ops, self.encoder(context, window), task.horizon)
        known = nn.join(ops, batch.future, nn.repeat(ops, batch.static, task.horizon))
        direct = self.direct(context, known)
        # A location is the direct term plus a linear map of the state. Feeding the one as an input and adding
        # the other to the state's weights closes the loop exactly, in one kernel for any horizon.
        previous = ops.concat([batch.history[:, -1:], direct[..., :: task.outputs]], 1)[:, :-1]
        input_weight = context[decoder.input_weight]
        feedback = input_weight[:, : task.targets] @ context[self.head.weight][:: task.outputs]
        weights = input_weight, context[decoder.state_weight] + feedback, context[decoder.bias]
        states = ops.lstm(nn.join(ops, previous, known, summary), *weights)
        return units.restore(self.head(context, states) + direct)
