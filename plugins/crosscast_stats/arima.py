"""Seasonal ARIMA."""

import numpy as np

from crosscast.arrays import Floats, Ints
from crosscast_stats.statistical import Estimate, StatisticalModel


class ARIMA(StatisticalModel):
    """Seasonal ARIMA, with its orders found by stepwise search (Hyndman and Khandakar, 2008)."""

    def estimate(self, values: Floats, season: int) -> Estimate:
        from statsforecast.models import AutoARIMA

        # As in R's auto.arima, longer series are searched by conditional sums of squares.
        fitted = AutoARIMA(season_length=season, approximation=len(values) > 150).fit(values).model_
        polynomials = {name: np.asarray(fitted["model"][name]).tolist() for name in ("phi", "theta", "delta")}
        return polynomials | {name: float(fitted["coef"].get(name, 0)) for name in ("intercept", "drift")}

    def extrapolate(self, estimate: Estimate, values: Floats, origins: Ints, horizon: int) -> Floats:
        from statsforecast.arima import make_arima

        polynomials = (np.array(estimate[name], float) for name in ("phi", "theta", "delta"))
        system = make_arima(*polynomials)  # type: ignore[no-untyped-call, unused-ignore]
        line = estimate["intercept"] + estimate["drift"] * np.arange(1, len(values) + horizon + 1)
        states = _kalman_filter(system, values - line[: len(values)], origins)
        readouts = [system["Z"]]
        for _ in range(horizon):
            readouts.append(readouts[-1] @ system["T"])
        return states @ np.transpose(readouts[1:]) + line[origins[:, None] + np.arange(1, horizon + 1)]


def _kalman_filter(system: dict[str, Floats], values: Floats, origins: Ints) -> Floats:
    """[origins, state] The state once each origin has been seen."""
    transition, readout, state, covariance = system["T"], system["Z"], system["a"], system["Pn"]
    states = dict.fromkeys(origins.tolist(), state)
    for row, value in enumerate(values):
        if not np.isnan(value):
            shared = covariance @ readout
            gain = shared / (readout @ shared)
            state, covariance = state + gain * (value - readout @ state), covariance - np.outer(gain, shared)
        if row in states:
            states[row] = state
        state, covariance = transition @ state, transition @ covariance @ transition.T + system["V"]
    return np.array(list(states.values()))
