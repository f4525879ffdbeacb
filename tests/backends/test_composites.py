"""The composite forms that a backend inherits, in float32, against SciPy."""

import numpy as np
import pytest
from scipy import special

from crosscast.nn.numpy_ops import NumpyOps
from crosscast.nn.ops import Ops

SIZES = np.logspace(-30, 30, 1201)
CASES = {  # the inputs, the function, its slope, and the error allowed where those pass through 0
    "softplus": (
        np.r_[-SIZES, np.linspace(-80, 80, 641), SIZES],
        lambda x: -special.log_expit(-x),
        special.expit,
        1e-37,
    ),
    "log1p": (
        np.r_[-SIZES[SIZES < 1], np.logspace(-7, 0, 141) - 1, np.linspace(-0.5, 0.5, 401), SIZES],
        special.log1p,
        lambda x: 1 / (1 + x),
        0.0,
    ),
    "lgamma": (np.r_[SIZES, np.linspace(0.01, 30, 3000)], special.gammaln, special.digamma, 2e-6),
}


def with_composites(ops):
    """The same operations, without their own forms of these."""
    for name in CASES:
        setattr(ops, name, getattr(Ops, name).__get__(ops))
    return ops


@pytest.mark.parametrize("name", CASES)
def test_values_match_scipy(name):
    inputs, function, _, floor = CASES[name]
    inputs = inputs.astype(np.float32)
    found = getattr(with_composites(NumpyOps(np.float32)), name)(inputs)
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, function(inputs.astype(float)), rtol=1e-6, atol=floor)


@pytest.mark.parametrize("name", CASES)
def test_slopes_match_scipy(make_backend, backend_name, name):
    inputs, _, slope, floor = CASES[name]
    inputs, ops = inputs.astype(np.float32), with_composites(make_backend(backend_name).ops)
    _, (found,) = ops.differentiate(lambda x: (getattr(ops, name)(*x), None), [ops.constant(inputs)])
    np.testing.assert_allclose(ops.host(found), slope(inputs.astype(float)), rtol=2e-6, atol=floor)
