"""Rearrangements of windows, none of which needs the batch size."""

import numpy as np

from crosscast.nn.network import Batch
from crosscast.nn.ops import Ops, Tensor


def join(ops: Ops, *parts: Tensor) -> Tensor:
    """Concatenate along the last axis, passing over inputs that have no channels."""
    present = [part for part in parts if part.shape[-1]]
    return ops.concat(present, len(present[0].shape) - 1) if len(present) > 1 else present[0]


def repeat(ops: Ops, x: Tensor, times: int) -> Tensor:
    """[batch, ...] to [batch, times, ...]."""
    return x[:, None] if times == 1 else ops.take(x[:, None], ops.constant(np.zeros(times, np.int64)), 1)


def pad_time(ops: Ops, x: Tensor, before: int, after: int = 0) -> Tensor:
    """Add steps of zeros around [batch, time, ...]."""
    parts = [repeat(ops, x[:, 0] * 0.0, count) if count else None for count in (before, after)]
    present = [part for part in (parts[0], x, parts[1]) if part is not None]
    return ops.concat(present, 1) if before or after else x


def past_inputs(ops: Ops, batch: Batch) -> Tensor:
    """[batch, lookback, targets + past] Everything measured up to the origin."""
    return join(ops, batch.history, batch.past)
