"""The distributions that SciPy has too."""

import math
from collections.abc import Sequence

from crosscast.arrays import Floats
from crosscast.losses.loss import Distribution, Frozen, positive
from crosscast.nn.ops import Ops, Tensor


class Poisson(Distribution):
    """Counts whose variance equals their mean."""

    support = "counts"

    def parameters(
        self, ops: Ops, location: Tensor, scale: Tensor, extras: Sequence[Tensor]
    ) -> Sequence[Tensor]:
        return (positive(ops, location, scale),)

    def log_probability(self, ops: Ops, actual: Tensor, parameters: Sequence[Tensor]) -> Tensor:
        (mean,) = parameters
        return actual * ops.log(mean) - mean - ops.lgamma(actual + 1.0)

    def frozen(self, parameters: Sequence[Floats]) -> Frozen:
        from scipy.stats import poisson

        return poisson(*parameters)


class NegativeBinomial(Distribution):
    """Counts that vary more than Poisson's, as most demand does."""

    support, extras = "counts", 1

    def parameters(
        self, ops: Ops, location: Tensor, scale: Tensor, extras: Sequence[Tensor]
    ) -> Sequence[Tensor]:
        """The mean, and the share by which the variance exceeds it."""
        mean = positive(ops, location, scale)
        # So that the spread starts near a usual change, for counts of any size.
        return mean, positive(ops, extras[0]) * scale * (scale / (mean + scale)) + 1e-3

    def log_probability(self, ops: Ops, actual: Tensor, parameters: Sequence[Tensor]) -> Tensor:
        mean, excess = parameters
        # In Stirling's form (Loader, 2000): for large counts, three `lgamma`s would cancel to mere rounding.
        size, following = mean / excess, actual + 1.0
        total, gap = size + following, (following - mean) / (1.0 + excess)
        fit = sum(
            each * ops.log1p(ops.clip(by / each, -0.9999999, None))
            for each, by in ((size, gap), (following, -gap))
        )
        height = 0.5 * ops.log(size / total * following / (2 * math.pi)) - ops.log(actual + size)
        rest = _stirling_error(ops, total) - _stirling_error(ops, size) - _stirling_error(ops, following)
        return fit + height + ops.log1p(1.0 / excess) + rest

    def frozen(self, parameters: Sequence[Floats]) -> Frozen:
        from scipy.stats import nbinom

        mean, excess = parameters
        return nbinom(mean / excess, 1 / (1 + excess))


class StudentT(Distribution):
    """Real values, with tails as heavy as the data's."""

    extras = 2

    def parameters(
        self, ops: Ops, location: Tensor, scale: Tensor, extras: Sequence[Tensor]
    ) -> Sequence[Tensor]:
        """The degrees of freedom, which are above 2 so that there is a variance; the centre; the width."""
        return 2.01 + 4.0 * ops.softplus(extras[1]), location, scale * (ops.softplus(extras[0]) + 1e-3)

    def log_probability(self, ops: Ops, actual: Tensor, parameters: Sequence[Tensor]) -> Tensor:
        freedom, center, width = parameters
        distance, half = (actual - center) / width, 0.5 * (freedom + 1.0)
        height = ops.lgamma(half) - ops.lgamma(0.5 * freedom) - 0.5 * ops.log(math.pi * freedom)
        return height - ops.log(width) - half * ops.log1p(distance * distance / freedom)

    def frozen(self, parameters: Sequence[Floats]) -> Frozen:
        from scipy.stats import t

        return t(*parameters)


def _stirling_error(ops: Ops, x: Tensor) -> Tensor:
    """What Stirling's formula lacks of `lgamma`. Beyond 32 it falls as 1 / x."""
    low = ops.clip(x, None, 32.0)
    return (ops.lgamma(low) - (low - 0.5) * ops.log(low) + low - 0.5 * math.log(2 * math.pi)) * (low / x)
