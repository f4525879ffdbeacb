"""Classical seasonal adjustment, for seasons that a model does not handle itself."""

from typing import NamedTuple

import numpy as np

from crosscast.arrays import Floats, Ints

MOST_CYCLES = 60
SIGNIFICANT = 1.645  # the 90% test of the Theta method
SMALLEST_FACTOR = 0.01


class Profile(NamedTuple):
    """One effect for each place in the cycle, which is a grid step modulo the season."""

    effects: list[float]
    multiplicative: bool = False

    def remove(self, values: Floats, steps: Ints) -> Floats:
        effects = np.take(self.effects, steps % len(self.effects))
        return values / effects if self.multiplicative else values - effects

    def restore(self, values: Floats, steps: Ints) -> Floats:
        effects = np.take(self.effects, steps % len(self.effects))
        return values * effects if self.multiplicative else values + effects


FLAT = Profile([0.0])


def fit_profile(values: Floats, steps: Ints, season: int, multiplicative: bool) -> Profile:
    """The mean departure from a centred moving average; flat if the autocorrelation shows no season."""
    from statsmodels.tsa.seasonal import seasonal_decompose
    from statsmodels.tsa.stattools import acf

    values, places = values[-MOST_CYCLES * season :], steps[-MOST_CYCLES * season :] % season
    if season < 2 or len(values) < 2 * season:
        return FLAT
    correlations = acf(values, nlags=season)[1:]
    if abs(correlations[-1]) <= SIGNIFICANT * np.sqrt((1 + 2 * np.sum(correlations[:-1] ** 2)) / len(values)):
        return FLAT
    trend = seasonal_decompose(values, period=season).trend
    inner = ~np.isnan(trend)

    def means(departures: Floats, neutral: float) -> Floats:
        counts = np.bincount(places[inner], minlength=season)
        totals = np.bincount(places[inner], departures[inner] - neutral, season)
        return neutral + totals / np.maximum(counts, 1)

    if multiplicative and values.min() > 0 and (factors := means(values / trend, 1)).min() >= SMALLEST_FACTOR:
        return Profile((factors / factors.mean()).tolist(), multiplicative=True)
    effects = means(values - trend, 0)
    return Profile((effects - effects.mean()).tolist())
