"""A training loss."""

from crosscast.losses import Loss
from crosscast.nn import Ops, Tensor


class Stockout(Loss):
    """A unit too few costs `cost` times as much as a unit too many."""

    def __init__(self, *, cost: float = 3.0) -> None:
        self.cost = cost

    def __call__(self, ops: Ops, forecast: Tensor, actual: Tensor, scale: Tensor) -> Tensor:
        return (self.cost * ops.relu(actual - forecast) + ops.relu(forecast - actual)) / scale
