"""The Theta method."""

import math
from typing import Any, NamedTuple

import numpy as np

from crosscast.arrays import Floats, Ints
from crosscast_stats.statistical import Estimate, StatisticalModel


class _State(NamedTuple):
    """Of one origin, or of many at once: the smoothed level, and the least-squares line through the rows."""

    rows: Any
    level: Any
    mean: Any
    intercept: Any
    slope: Any


class Theta(StatisticalModel):
    """A smoothed level plus part of the linear trend: the best of four forms (Fiorucci et al., 2016)."""

    longest_season = 1

    def estimate(self, values: Floats, season: int) -> Estimate:
        from statsforecast.theta import auto_theta

        # What AutoTheta calls, without the errors several steps ahead, which it works out and never uses.
        fitted = auto_theta(values, m=1, nmse=1)  # type: ignore[no-untyped-call, unused-ignore]
        return {
            "alpha": float(fitted["par"]["alpha"]),
            "theta": float(fitted["par"]["theta"]),
            "dynamic": fitted["modeltype"].startswith("D"),
            "first": fitted["states"][0, :4].tolist(),
        }

    def extrapolate(self, estimate: Estimate, values: Floats, origins: Ints, horizon: int) -> Floats:
        states = np.empty((len(values), len(_State._fields)))
        states[0] = state = _State(1, *estimate["first"])
        for row, value in enumerate(values[1:].tolist(), 1):
            states[row] = state = _after(
                estimate, state, _next(estimate, state) if math.isnan(value) else value
            )
        state, forecast = _State(*states[origins].T), np.empty((len(origins), horizon))
        for step in range(horizon):
            forecast[:, step] = _next(estimate, state)
            state = _after(estimate, state, forecast[:, step])
        return forecast


def _next(estimate: Estimate, state: _State) -> Any:
    alpha = estimate["alpha"]
    faded = (1 - alpha) ** state.rows
    line = state.intercept * faded + state.slope * (1 - faded * (1 - alpha)) / alpha
    return state.level + (1 - 1 / estimate["theta"]) * line


def _after(estimate: Estimate, state: _State, value: Any) -> _State:
    rows, level, mean, intercept, slope = state
    new_mean = (rows * mean + value) / (rows + 1)
    if estimate["dynamic"]:
        slope = ((rows - 1) * slope + 6 * (value - mean) / (rows + 1)) / (rows + 2)
        intercept = new_mean - slope * (rows + 2) / 2
    return _State(rows + 1, level + estimate["alpha"] * (value - level), new_mean, intercept, slope)
