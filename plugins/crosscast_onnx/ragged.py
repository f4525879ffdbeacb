"""Operations along the time axis of [batch, time, columns], where each series has its own length."""

import numpy as np

from crosscast.nn.ops import Tensor


def along(values: Tensor, rows: Tensor) -> Tensor:
    """The rows [batch, n] of each series."""
    return values.graph.apply("GatherND", values, rows[..., None], batch_dims=1)


def fill_forward(values: Tensor) -> Tensor:
    """Each NaN replaced by the latest value before it, if there is one.

    ONNX has no running maximum, so the values are packed together and then looked up by their running count.
    """
    graph, known = values.graph, np.nan_to_num(values)
    count = np.cumsum(~np.isnan(values), axis=1)
    zeros = known * 0
    blank = graph.apply("Concat", zeros[:, :1], zeros, axis=1)
    packed = graph.apply("ScatterElements", blank, count, known, axis=1, reduction="add")
    return np.where(count > 0, graph.apply("GatherElements", packed, count, axis=1), np.nan)
