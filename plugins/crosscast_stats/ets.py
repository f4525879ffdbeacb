"""Exponential smoothing."""

import math
import operator

import numpy as np

from crosscast.arrays import Floats, Ints
from crosscast.models import Backend, Recipe
from crosscast_stats.statistical import Estimate, StatisticalModel


class ETS(StatisticalModel):
    """Exponential smoothing, with error, trend and season chosen by AICc (Hyndman et al., 2002)."""

    def __init__(
        self,
        recipe: Recipe,
        backend: Backend | None,
        *,
        season: int | None = None,
        damped: bool | None = None,
    ) -> None:
        """`damped` keeps to the forms with a damped trend, or to those without."""
        super().__init__(recipe, backend, season=season)
        self.damped = damped

    def estimate(self, values: Floats, season: int) -> Estimate:
        from statsforecast.ets import ets_f

        # What AutoETS calls, without the errors several steps ahead, which it works out and never uses.
        fitted = ets_f(values, season, damped=self.damped, nmse=1)  # type: ignore[no-untyped-call, unused-ignore]
        _, trend, seasonal, damped = fitted["components"]
        alpha, beta, gamma, phi, level, *rest = np.nan_to_num(fitted["par"]).tolist()
        return {
            "smoothing": [alpha, beta if trend != "N" else 0.0, gamma if seasonal != "N" else 0.0],
            "damping": phi if damped == "D" else 1.0,
            "level": level,
            "slope": rest.pop(0) if trend != "N" else 0.0,
            "effects": rest[::-1] if seasonal != "N" else [0.0],
            "multiplicative": seasonal == "M",
        }

    def extrapolate(self, estimate: Estimate, values: Floats, origins: Ints, horizon: int) -> Floats:
        (alpha, beta, gamma), damping = estimate["smoothing"], estimate["damping"]
        level, slope, effects = estimate["level"], estimate["slope"], list(estimate["effects"])
        season, multiplicative = len(effects), estimate["multiplicative"]
        without = operator.truediv if multiplicative else operator.sub
        states = np.empty((len(values), 2))
        for row, value in enumerate(values):
            slope *= damping
            level += slope
            effect = effects[row]
            if not math.isnan(value):
                error = without(value, effect) - level
                effect += gamma * (without(value, level) - effect)
                level, slope = level + alpha * error, slope + beta * error
            effects.append(effect)
            states[row] = level, slope
        ahead = np.arange(horizon)
        trend = states[origins, :1] + states[origins, 1:] * np.cumsum(damping ** (ahead + 1))
        seasonal = np.take(effects, origins[:, None] + 1 + ahead % season)
        return trend * seasonal if multiplicative else trend + seasonal
