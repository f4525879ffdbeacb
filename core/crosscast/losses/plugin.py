"""A plugin's loss as part of an objective, and the way from a network's outputs to what it is given."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from crosscast.abilities import Statistic
from crosscast.arrays import Flags, Floats
from crosscast.losses.loss import Distribution
from crosscast.nn.ops import Ops, Tensor

LARGEST_LOGARITHM = 30.0


class Units(NamedTuple):
    """Each is [batch, 1, targets]. An output is `shift + stretch * output` in original units.

    Under a log transform that is a logarithm, of the value divided by `unit`.
    """

    shift: Tensor
    stretch: Tensor
    unit: Tensor


@dataclass(frozen=True)
class PluginLoss:
    options: dict[str, Any] = field(hash=False)
    outputs: int = 1
    distribution: bool = False
    estimates: Statistic | None = None
    """What minimises a loss that is no distribution."""
    support: str = "real"
    log: bool = False
    """Whether the network's outputs are logarithms."""
    item: Any = None
    """The class. It is never saved."""

    @property
    def has_zeros(self) -> bool:
        """Whether it is a distribution that gives 0 a chance of its own."""
        return self.support in ("counts", "non-negative")

    @property
    def leans(self) -> bool:
        """Whether it prefers errors on one side, and so means to lose on the run's metric."""
        return not (self.distribution or self.estimates)

    def impossible(self, values: Floats) -> Flags:
        """The values that have no likelihood."""
        if self.support == "real":
            return np.zeros(values.shape, bool)
        return values < 0 if self.has_zeros else values <= 0

    def costs(self, ops: Ops, output: Tensor, actual: Tensor, units: Units) -> Tensor:
        """[batch, horizon, targets], from a network's output."""
        loss = self.item(**self.options)
        if isinstance(loss, Distribution):
            return -loss.log_probability(ops, actual, self.parameters(ops, output, units))
        location, scale = self._original(ops, output, units)
        return loss(ops, location, actual, scale)

    def parameters(self, ops: Ops, output: Tensor, units: Units) -> Sequence[Tensor]:
        # A network may add a level or a seasonal lag to all its outputs, which only the location should keep.
        extras = [output[..., index] - output[..., 0] for index in range(1, self.outputs)]
        return self.item(**self.options).parameters(ops, *self._original(ops, output, units), extras)

    def _original(self, ops: Ops, output: Tensor, units: Units) -> tuple[Tensor, Tensor]:
        """The location and the scale."""
        location = units.shift + units.stretch * output[..., 0]
        if not self.log:
            return location, units.stretch
        location = ops.clip(location, -LARGEST_LOGARITHM, LARGEST_LOGARITHM)
        above = 0.5 * (location + ops.abs(location))
        size = ops.exp(ops.clip(ops.abs(units.shift), None, LARGEST_LOGARITHM))
        return units.unit * (ops.exp(above) - ops.exp(above - location)), units.unit * units.stretch * size
