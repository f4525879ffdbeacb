"""An output distribution."""

from collections.abc import Sequence

from scipy import stats

from crosscast.arrays import Floats
from crosscast.losses import Distribution, Frozen, positive
from crosscast.nn import Ops, Tensor


class Laplace(Distribution):
    """Real values, with a sharp peak and exponential tails."""

    extras = 1

    def parameters(
        self, ops: Ops, location: Tensor, scale: Tensor, extras: Sequence[Tensor]
    ) -> Sequence[Tensor]:
        return location, scale * positive(ops, extras[0])

    def log_probability(self, ops: Ops, actual: Tensor, parameters: Sequence[Tensor]) -> Tensor:
        center, width = parameters
        return -ops.abs(actual - center) / width - ops.log(2.0 * width)

    def frozen(self, parameters: Sequence[Floats]) -> Frozen:
        return stats.laplace(*parameters)
