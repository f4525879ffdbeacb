"""Everything needed to write a network once and run it on any backend."""

from crosscast.nn.layer import Buffer, Context, Layer, Parameter
from crosscast.nn.layers.attention import EncoderLayer, SelfAttention
from crosscast.nn.layers.basic import Dense, Dropout, Linear
from crosscast.nn.layers.convolution import Convolution
from crosscast.nn.layers.normalization import BatchNorm, LayerNorm, WindowScale
from crosscast.nn.layers.recurrent import GRU, LSTM, RecurrentStack
from crosscast.nn.layers.shaping import (
    flatten,
    group_series,
    join,
    merge_targets,
    pad_time,
    past_inputs,
    presence,
    repeat,
    repeat_rows,
    segments,
    split_targets,
    ungroup_series,
)
from crosscast.nn.layers.sizes import require_positive
from crosscast.nn.layers.time import MovingAverage, TimeLinear
from crosscast.nn.network import Batch, Network, Task
from crosscast.nn.ops import Ops, Tensor

__all__ = [
    "GRU",
    "LSTM",
    "Batch",
    "BatchNorm",
    "Buffer",
    "Context",
    "Convolution",
    "Dense",
    "Dropout",
    "EncoderLayer",
    "Layer",
    "LayerNorm",
    "Linear",
    "MovingAverage",
    "Network",
    "Ops",
    "Parameter",
    "RecurrentStack",
    "SelfAttention",
    "Task",
    "Tensor",
    "TimeLinear",
    "WindowScale",
    "flatten",
    "group_series",
    "join",
    "merge_targets",
    "pad_time",
    "past_inputs",
    "presence",
    "repeat",
    "repeat_rows",
    "require_positive",
    "segments",
    "split_targets",
    "ungroup_series",
]
