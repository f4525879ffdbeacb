"""Everything needed to write a network once and run it on any backend."""

from crosscast.nn.layer import Buffer, Context, Layer, Parameter
from crosscast.nn.layers.basic import Dropout, Linear
from crosscast.nn.layers.convolution import Convolution
from crosscast.nn.layers.recurrent import GRU, LSTM, RecurrentStack
from crosscast.nn.layers.shaping import join, pad_time, past_inputs, repeat
from crosscast.nn.layers.sizes import require_positive
from crosscast.nn.network import Batch, Network, Task
from crosscast.nn.ops import Ops, Tensor

__all__ = [
    "GRU",
    "LSTM",
    "Batch",
    "Buffer",
    "Context",
    "Convolution",
    "Dropout",
    "Layer",
    "Linear",
    "Network",
    "Ops",
    "Parameter",
    "RecurrentStack",
    "Task",
    "Tensor",
    "join",
    "pad_time",
    "past_inputs",
    "repeat",
    "require_positive",
]
