"""How a check ends, and the comparisons that checks share."""

from unittest import SkipTest

import numpy as np
from numpy.typing import ArrayLike
from safetensors.numpy import load, save

from crosscast.arrays import Arrays

TOLERANCE = 1e-3
"""Far above float32 rounding on values near 1, and far below any real difference."""


class CheckError(AssertionError):
    """The model broke a rule. The message says which, and what usually causes that."""


class InapplicableError(SkipTest):
    """The check has nothing to test, and the message says why. pytest reports it as skipped."""


def skip_unless(condition: object, reason: str) -> None:
    if not condition:
        raise InapplicableError(reason)


def require(condition: object, problem: str) -> None:
    if not condition:
        raise CheckError(problem)


def require_same(first: ArrayLike, second: ArrayLike, problem: str) -> None:
    gap = np.max(np.abs(np.subtract(first, second)) / (1 + np.abs(second)))
    require(gap <= TOLERANCE, f"{problem} (a relative difference of {gap:.2g})")


def through_a_file(arrays: Arrays) -> Arrays:
    """What comes back from the format that run folders use."""
    return load(save({name: np.asarray(each, order="C") for name, each in arrays.items()}))
