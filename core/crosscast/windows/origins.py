"""Which windows a part holds. A window belongs to the part that holds all its targets."""

from collections.abc import Sequence

import numpy as np

from crosscast.arrays import Ints, ranges
from crosscast.dataset import Dataset


def scored_origins(data: Dataset, part: tuple[Ints, Ints], horizon: int, stride: int = 1) -> Ints:
    """They depend on no model: inputs may reach back into earlier parts, or be padded."""
    start, stop = part
    first = np.maximum(start - 1, data.observed[0])
    return _with_a_target(data, ranges(first, stop - horizon, stride), horizon)


def training_origins(data: Dataset, part: tuple[Ints, Ints], lookback: int, horizon: int) -> Ints:
    """Windows with a full lookback. A series too short for one gives padded windows instead."""
    start, stop = np.maximum(part[0], data.observed[0]), part[1]
    first = np.where(stop - start >= lookback + horizon, start + lookback - 1, start)
    return _with_a_target(data, ranges(first, stop - horizon), horizon)


def foreseeable(data: Dataset, origins: Ints, horizon: int, covariates: Sequence[str]) -> Ints:
    """The origins after which these `future` covariates are known for the whole horizon.

    A gap among the observed rows holds nothing up: it is filled from the past, as it was for the test.
    """
    rows = data.ahead(origins, horizon)
    to_come = rows >= data.observed[1][data.series_of(origins), None]
    to_come &= ~data.is_closed(rows)
    blank = [(np.isnan(data.covariate(name).values[rows]) & to_come).any(axis=1) for name in covariates]
    return origins[~np.any(blank, axis=0)] if blank else origins


def _with_a_target(data: Dataset, origins: Ints, horizon: int) -> Ints:
    seen = np.cumsum(~np.isnan(data.values).all(axis=1), dtype=np.int32)
    return origins[seen[horizon:][origins] > seen[origins]]
