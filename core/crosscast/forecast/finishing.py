"""The last steps that every model's forecast goes through."""

import numpy as np

from crosscast.arrays import Floats, Ints
from crosscast.dataset import Dataset
from crosscast.errors import JobError
from crosscast.forecast.calibration import Calibration


def check_finite(data: Dataset, origins: Ints, forecast: Floats) -> None:
    broken = ~np.isfinite(forecast).all(axis=(1, 2, 3))
    if broken.any():
        series = data.series[data.series_of(origins[broken])[0]]
        raise JobError(
            f'the forecast is not finite for {broken.sum():,} origins, the first in series "{series}".'
        )


def finish(data: Dataset, origins: Ints, forecast: Floats, calibration: Calibration | None) -> Floats:
    """Calibrate the quantiles, and keep a target never negative up to the origin from going below 0."""
    if calibration:
        forecast = calibration.apply(data, origins, forecast)
    floor = np.zeros((len(origins), len(data.targets)))
    for chosen, values, owners, local in data.stacked_histories(origins):
        floor[chosen] = np.where(np.logical_or.accumulate(values < 0, axis=1)[owners, local], -np.inf, 0)
    return np.maximum(forecast, floor[:, None, :, None])


def foreseeable(data: Dataset, origins: Ints, horizon: int, covariates: list[str]) -> Ints:
    """The origins after which these `future` covariates are known for the whole horizon.

    A gap among the observed rows holds nothing up: it is filled from the past, as it was for the test.
    """
    rows = data.ahead(origins, horizon)
    to_come = rows >= data.observed[1][data.series_of(origins), None]
    blank = [(np.isnan(data.covariate(name).values[rows]) & to_come).any(axis=1) for name in covariates]
    return origins[~np.any(blank, axis=0)] if blank else origins
