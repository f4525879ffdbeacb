"""What a plugin for `training.loss` implements. Keyword-only constructor arguments are its YAML options."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Literal, Protocol

from crosscast.abilities import Statistic
from crosscast.arrays import Floats
from crosscast.nn.ops import Ops, Tensor


class Loss(ABC):
    """The cost of a point forecast."""

    plugin_kind = "loss"
    estimates: ClassVar[Statistic | None] = None
    """What minimises it. With None, as for unequal costs, no later step pulls the forecast to the middle."""

    @abstractmethod
    def __call__(self, ops: Ops, forecast: Tensor, actual: Tensor, scale: Tensor) -> Tensor:
        """[batch, horizon, targets] The cost of each forecast, from tensors in original units.

        `scale` is [batch, 1, targets], the size of a usual change. Dividing by it makes series count alike.
        """


class Frozen(Protocol):
    """A distribution with its parameters given, such as `scipy.stats.norm(mean, deviation)`."""

    def mean(self) -> Floats: ...

    def std(self) -> Floats: ...

    def ppf(self, q: Floats, /) -> Floats: ...


class Distribution(ABC):
    """A family of distributions, whose parameters a network learns by maximum likelihood."""

    plugin_kind = "loss"
    extras: ClassVar[int] = 0
    """The outputs that it needs beside the location."""
    support: ClassVar[Literal["real", "non-negative", "positive", "counts"]] = "real"
    """A target with other values is refused."""

    @abstractmethod
    def parameters(
        self, ops: Ops, location: Tensor, scale: Tensor, extras: Sequence[Tensor]
    ) -> Sequence[Tensor]:
        """From the network's outputs [batch, horizon, targets], which may have any value.

        `location` and `scale` are in original units, as for a `Loss`. `extras` have no unit and start near 0.
        """

    @abstractmethod
    def log_probability(self, ops: Ops, actual: Tensor, parameters: Sequence[Tensor]) -> Tensor:
        """[batch, horizon, targets] The logarithm of the density or mass at each actual value."""

    @abstractmethod
    def frozen(self, parameters: Sequence[Floats]) -> Frozen:
        """The same distribution on NumPy arrays, for its mean, quantiles and sample paths."""


def positive(ops: Ops, x: Tensor, scale: Tensor | float = 1.0) -> Tensor:
    """`x` where it is well above `scale`; below that it falls smoothly towards 0, which it never reaches."""
    return scale * (ops.softplus(x / scale) + 1e-6)
