"""MinT with a shrunk covariance (Wickramasuriya et al., 2019), without any matrix of series by series.

The covariance is a diagonal plus the product of the errors with themselves, so its inverse follows from the
Woodbury identity and one sparse factorisation.
"""

from typing import Any, NamedTuple

import numpy as np

from crosscast.arrays import Floats

LEAST_SHRINKAGE = 1e-6
RIDGE = 1e-12
"""In mean variances. It keeps the system solvable where a series had no error."""


class Covariance(NamedTuple):
    """diag(diagonal) + factor @ factor.T"""

    diagonal: Floats
    """[series]"""
    factor: Floats
    """[series, samples]"""

    @classmethod
    def shrunk(cls, errors: Floats) -> Covariance:
        """Towards its diagonal, as far as Schäfer and Strimmer (2005) advise. NaN counts as a mean error."""
        known, samples = ~np.isnan(errors), errors.shape[1]
        counts = known.sum(axis=1, keepdims=True)
        centred = np.where(known, errors - np.nansum(errors, 1, keepdims=True) / np.maximum(counts, 1), 0)
        centred /= np.sqrt(np.maximum(counts - 1, 1))
        variance = np.sum(centred**2, axis=1)
        unit = centred / np.sqrt(np.where(variance > 0, variance, 1))[:, None]
        squares = unit**2
        # Each is a sum over all pairs of series, less that over a series and itself.
        correlations = np.sum((unit.T @ unit) ** 2) - np.count_nonzero(variance)
        products = np.sum(squares.sum(axis=0) ** 2) - np.sum(squares**2)
        noise = (samples * products - correlations) / max(samples - 1, 1)
        share = np.clip(noise / correlations, LEAST_SHRINKAGE, 1) if correlations > 1e-9 else 1
        return cls(share * variance + RIDGE * (variance.mean() or 1), np.sqrt(1 - share) * centred)


def min_trace(matrix: Any, covariance: Covariance, forecasts: Floats) -> Floats:
    """[bottom series, any] From forecasts [bottom series and then aggregates, any].

    `matrix` is sparse, and sums the bottom series into the aggregates.
    """
    from scipy.sparse import diags_array
    from scipy.sparse.linalg import splu

    bottom = matrix.shape[1]
    diagonal, factor = covariance

    def gaps(values: Floats) -> Floats:
        return values[bottom:] - matrix @ values[:bottom]

    sparse = diags_array(diagonal[bottom:]) + matrix @ diags_array(diagonal[:bottom]) @ matrix.T
    solve = splu(sparse.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}).solve
    narrow = gaps(factor)
    solved, plain = solve(narrow), solve(gaps(forecasts))
    shared = np.linalg.solve(np.eye(narrow.shape[1]) + narrow.T @ solved, narrow.T @ plain)
    multipliers = plain - solved @ shared
    return forecasts[:bottom] + diagonal[:bottom, None] * (matrix.T @ multipliers) - factor[:bottom] @ shared
