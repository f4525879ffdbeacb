"""How far to follow a network away from the last value, given how clearly it beat that value.

A network finds patterns even in a random walk, and early stopping picks the epoch at which they happened to
fit. Left to the defaults, it therefore has to earn its departures from the last value on the validation rows.
"""

import numpy as np

from crosscast.arrays import Floats
from crosscast.nn.ops import Tensor

# In standard errors: below the first the gain is taken for luck, and above the second for real.
DOUBTFUL, CONVINCING = 2.0, 3.0


def earned_trust(forecast: Floats, target: Floats, weight: Floats, independent: float) -> float:
    """From 0 to 1. Values are relative to the last one; `independent` counts targets that do not overlap."""
    still = np.sum(np.abs(target) * weight, dtype=np.float64)
    missed = np.sum(np.abs(target - forecast) * weight, dtype=np.float64)
    if missed == 0:
        return 1.0
    # A regression's t statistic, with absolute errors standing in for their standard deviations.
    evidence = np.sqrt(independent * max((still / missed) ** 2 - 1, 0))
    return float(np.clip((evidence - DOUBTFUL) / (CONVINCING - DOUBTFUL), 0, 1))


def tempered(output: Tensor, median: int, trust: Tensor) -> Tensor:
    """A network's output with its median moved towards the last value, and any quantiles along with it."""
    return output + (trust - 1.0) * output[..., median : median + 1]
