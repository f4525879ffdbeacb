"""The checks that the built-in backends pass."""

import pytest
from crosscast_jax.backend import JaxBackend

from crosscast.check.backend import CHECKS


@pytest.mark.parametrize("name", CHECKS)
def test_conformance(name):
    CHECKS[name](JaxBackend("cpu"))
