import numpy as np
import pytest

from crosscast import nn
from crosscast.nn.numpy_ops import NumpyOps


@pytest.fixture(scope="session")
def context_for():
    """A float64 context that holds a layer's initial weights."""

    def make(layer, drop=None):
        weights = layer.initial_weights(0)
        tensors = {each: weights[name].astype(np.float64) for name, each in layer.parameters().items()}
        return nn.Context(NumpyOps(), tensors, drop)

    return make


@pytest.fixture
def random():
    return np.random.default_rng(0)
