"""Everything needed to write a network once and run it on any backend."""

from crosscast.nn.layer import Buffer, Context, Layer, Parameter
from crosscast.nn.layers.basic import Dropout, Linear
from crosscast.nn.layers.recurrent import LSTM
from crosscast.nn.network import Batch, Network, Task
from crosscast.nn.ops import Ops, Tensor

__all__ = [
    "LSTM",
    "Batch",
    "Buffer",
    "Context",
    "Dropout",
    "Layer",
    "Linear",
    "Network",
    "Ops",
    "Parameter",
    "Task",
    "Tensor",
]
