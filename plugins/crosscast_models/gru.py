"""Gated recurrent units."""

from crosscast.nn import GRU
from crosscast_models.lstm import LSTMNetwork


class GRUNetwork(LSTMNetwork):
    """The `lstm` network with gated recurrent units in place of its cells (Cho et al., 2014)."""

    cell = GRU
