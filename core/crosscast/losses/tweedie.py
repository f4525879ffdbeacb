"""The Tweedie distribution: the sum of a Poisson number of gamma amounts.

Divided by its mean it has one parameter, the *rate* of that number, so what has no formula is tabulated.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from crosscast.arrays import Floats
from crosscast.losses.loss import Distribution, Frozen, positive
from crosscast.nn.ops import Ops, Tensor

TERMS, MOST_SUMMED_RATE = 48, 16.0
"""Up to this rate, so many terms give the density. Beyond it, the saddle point's error falls as 1 / rate."""
LOG_RATES, SCORES = np.linspace(-9, 9, 145), np.linspace(-5, 5, 101)
"""The table of quantiles: by rate, and by the level as a normal score."""


class Tweedie(Distribution):
    """Amounts that are often exactly 0, such as rain or revenue. Variance grows as the mean to `power`."""

    support, extras = "non-negative", 1

    def __init__(self, *, power: float = 1.5) -> None:
        if not 1.1 <= power <= 1.9:
            raise ValueError(f"power must be from 1.1 to 1.9, not {power:g}")
        self.power, self.shape = power, (2 - power) / (power - 1)

    def parameters(
        self, ops: Ops, location: Tensor, scale: Tensor, extras: Sequence[Tensor]
    ) -> Sequence[Tensor]:
        """The mean and the rate."""
        mean = positive(ops, location, scale)
        # So that the spread starts near a usual change, for amounts of any size.
        size = mean / scale
        return mean, (1 + 1 / self.shape) * size * (size + 1.0) / positive(ops, extras[0])

    def log_probability(self, ops: Ops, actual: Tensor, parameters: Sequence[Tensor]) -> Tensor:
        mean, rate = parameters
        some = ops.clip(ops.clip(actual, None, 1.0) * 1e30, None, 1.0)
        amount = some * actual + (1.0 - some) * mean
        ratio = amount / mean
        power = ops.exp((2 - self.power) * ops.log(ratio))
        deviance = rate * (self.shape * (ratio - 1.0) - (1 + self.shape) * (power - 1.0))
        return some * (self._peak(ops, rate * power) - ops.log(amount) - deviance) - (1.0 - some) * rate

    def frozen(self, parameters: Sequence[Floats]) -> Frozen:
        return _CompoundPoisson(parameters[0], parameters[1], self.shape)

    def _peak(self, ops: Ops, rate: Tensor) -> Tensor:
        """The log density at 1 of the distribution with mean 1 (Dunn and Smyth, 2005)."""
        shape, counts = self.shape, np.arange(1.0, TERMS + 1)
        fixed = [n * shape * math.log(shape) - math.lgamma(n + 1) - math.lgamma(n * shape) for n in counts]
        low = ops.clip(rate, None, MOST_SUMMED_RATE)
        terms = ops.log(low)[..., None] * ops.constant(counts * (1 + shape)) + ops.constant(fixed)
        largest = ops.max(terms, -1)
        exact = largest + ops.log(ops.sum(ops.exp(terms - largest[..., None]), -1)) - low * (1 + shape)
        height = shape / (1 + shape) / (2 * math.pi)
        return 0.5 * ops.log(rate * height) + (exact - 0.5 * ops.log(low * height)) * (low / rate)


class _CompoundPoisson:
    def __init__(self, mean: Floats, rate: Floats, shape: float) -> None:
        self._mean, self.rate, self.shape = mean, rate, shape

    def mean(self) -> Floats:
        return self._mean

    def std(self) -> Floats:
        return self._mean * np.sqrt((1 + 1 / self.shape) / self.rate)

    def ppf(self, q: Floats, /) -> Floats:
        from scipy.special import ndtri

        # The level among the values above 0.
        level = 1 - (1 - q) / -np.expm1(-self.rate)
        tabulated = np.exp(np.log(self.rate).clip(LOG_RATES[0], LOG_RATES[-1]))
        score = ndtri(level.clip(0, 1)).clip(SCORES[0], SCORES[-1])
        amounts = np.exp(_table(self.shape)(np.log(tabulated), score))
        # Below the table there is one amount at most, and above it the shape has settled.
        large = 1 + (amounts / tabulated - 1) * np.sqrt(tabulated / self.rate)
        return self._mean * np.where(self.rate > tabulated, large, amounts / self.rate) * (level > 0)


@cache
def _table(shape: float) -> Callable[[Floats, Floats], Floats]:
    """The log of a quantile of the sum, given that it is above 0, when an amount has mean 1."""
    from scipy import interpolate, special, stats

    rows = []
    for rate in np.exp(LOG_RATES):
        reach = 8 * math.sqrt(rate) + 8
        # Among many counts, every few stand for the others.
        counts = np.arange(max(round(rate - reach), 1), rate + reach, max(round(math.sqrt(rate) / 8), 1))
        shares = special.softmax(stats.poisson.logpmf(counts, rate))
        # A gamma distribution of the same mean and variance places the points at which the sum is worked out.
        mean = shares @ counts
        variance = mean / shape + shares @ (counts - mean) ** 2
        around = stats.gamma(mean**2 / variance, scale=variance / mean).ppf(special.ndtr(1.5 * SCORES))
        sums = np.union1d(around, stats.gamma(shape, scale=1 / shape).ppf(special.ndtr(SCORES[:40])))
        below = special.gammainc(counts * shape, shape * sums[:, None]) @ shares
        scores, kept = np.unique(special.ndtri(below.clip(1e-12, 1 - 1e-12)), return_index=True)
        rows.append(interpolate.PchipInterpolator(scores, np.log(sums[kept]))(SCORES))
    return interpolate.RectBivariateSpline(LOG_RATES, SCORES, np.array(rows)).ev
