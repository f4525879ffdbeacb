"""The training losses, written once over the operations."""

from crosscast.nn.ops import Ops, Tensor
from crosscast.train.backend import Objective


def mean_loss(ops: Ops, objective: Objective, output: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """Of output [batch, horizon, targets, outputs], over the observed targets; 0 if there are none."""
    losses = _pointwise(ops, objective, target[..., None] - output)
    count = ops.clip(ops.sum(weight), 1.0, None) * float(output.shape[3])
    return ops.sum(losses * (weight[..., None] / count))


def _pointwise(ops: Ops, objective: Objective, error: Tensor) -> Tensor:
    match objective.loss:
        case "mse":
            return error * error
        case "mae":
            return ops.abs(error)
        case "huber":
            bounded = ops.clip(error, -objective.huber_delta, objective.huber_delta)
            return bounded * (error - 0.5 * bounded)
        case "pinball":
            return error * ops.constant(objective.levels) + ops.relu(-error)
