"""Rearrangements of windows, none of which needs the batch size."""

import math

import numpy as np

from crosscast.nn.network import Batch, Task
from crosscast.nn.ops import Ops, Tensor


def join(ops: Ops, *parts: Tensor) -> Tensor:
    """[..., first], [..., second] and so on to [..., their sum], passing over those with no channels."""
    present = [part for part in parts if part.shape[-1]]
    return ops.concat(present, len(present[0].shape) - 1) if len(present) > 1 else present[0]


def past_inputs(ops: Ops, batch: Batch) -> Tensor:
    """[batch, lookback, targets + past] Everything measured up to the origin."""
    return join(ops, batch.history, batch.past)


def flatten(ops: Ops, x: Tensor) -> Tensor:
    """[batch, ...] to [batch, the rest]."""
    return ops.reshape(x, (-1, math.prod(x.shape[1:])))


def repeat(ops: Ops, x: Tensor, times: int) -> Tensor:
    """[batch, ...] to [batch, times, ...]."""
    # By broadcasting, because the gradient of a gather adds in no fixed order on a GPU.
    zeros = np.zeros((times,) + (1,) * (len(x.shape) - 1))
    return x[:, None] if times == 1 else x[:, None] + ops.constant(zeros)


def repeat_rows(ops: Ops, x: Tensor, times: int) -> Tensor:
    """[batch, ...] to [batch * times, ...], as `numpy.repeat` on the first axis."""
    return x if times == 1 else ops.reshape(repeat(ops, x, times), (-1, *x.shape[1:]))


def pad_time(ops: Ops, x: Tensor, before: int, after: int = 0) -> Tensor:
    """[batch, time, ...] to [batch, before + time + after, ...], with zeros in the new steps."""
    if before:
        x = ops.concat([repeat(ops, x[:, 0] * 0.0, before), x], 1)
    return ops.concat([x, repeat(ops, x[:, 0] * 0.0, after)], 1) if after else x


def segments(ops: Ops, x: Tensor, width: int) -> Tensor:
    """[batch, time] to [batch, ceil(time / width), width]. Zeros complete the oldest segment."""
    padded = pad_time(ops, x, -x.shape[1] % width)
    return ops.reshape(padded, (-1, padded.shape[1] // width, width))


def group_series(ops: Ops, x: Tensor, task: Task) -> Tensor:
    """[batch, ...] to [times, series, ...], so that series can read one another under `scope: joint`."""
    return ops.reshape(x, (-1, task.series, *x.shape[1:]))


def ungroup_series(ops: Ops, x: Tensor) -> Tensor:
    """The way back: [times, series, ...] to [batch, ...]."""
    return ops.reshape(x, (-1, *x.shape[2:]))


def presence(ops: Ops, batch: Batch) -> Tensor:
    """[batch, targets] 1 where the window has an observation; 0 before a series starts, or in an outage."""
    return ops.max(batch.observed, 1)


def split_targets(ops: Ops, history: Tensor) -> Tensor:
    """[batch, time, targets] to [batch * targets, time], for a network that takes each target alone."""
    return ops.reshape(ops.transpose(history, (0, 2, 1)), (-1, history.shape[1]))


def merge_targets(ops: Ops, forecast: Tensor, task: Task) -> Tensor:
    """The way back: [batch * targets, horizon * outputs] to [batch, horizon, targets, outputs]."""
    by_target = ops.reshape(forecast, (-1, task.targets, task.horizon, task.outputs))
    return ops.transpose(by_target, (0, 2, 1, 3))
