"""The training losses, written once over the operations."""

from crosscast.losses.plugin import Units
from crosscast.nn.ops import Ops, Tensor
from crosscast.train.backend import Objective


def shares(ops: Ops, weight: Tensor) -> Tensor:
    """Weights [..., batch, horizon, targets], scaled to sum to 1 in each batch that has any."""
    return weight / ops.clip(ops.sum(weight, (-3, -2, -1), keepdims=True), 1e-12, None)


def mean_loss(
    ops: Ops,
    objective: Objective,
    output: Tensor,
    target: Tensor,
    share: Tensor,
    units: tuple[Tensor, ...] = (),
) -> Tensor:
    """Of output [batch, horizon, targets, outputs], given each target's share of it and `Examples.units`."""
    if objective.plugin:
        return ops.sum(objective.plugin.costs(ops, output, units[0], Units(*units[1:])) * share)
    losses = _pointwise(ops, objective, target[..., None] - output)
    total = ops.sum(losses * share[..., None])
    return total / float(output.shape[3]) if output.shape[3] > 1 else total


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
            quantiles = error[..., : len(objective.levels)] if objective.mean else error
            losses = quantiles * ops.constant(objective.levels) + ops.relu(-quantiles)
            if not objective.mean:
                return losses
            return ops.concat([losses, 0.5 * error[..., -1:] * error[..., -1:]], 3)
    raise ValueError(f"no loss {objective.loss}")
