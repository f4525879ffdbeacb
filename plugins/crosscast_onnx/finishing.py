"""Quantile calibration and the floor at zero, as `crosscast.forecast` applies them to one origin a series."""

from itertools import accumulate

import numpy as np

from crosscast.dataset import TimeGrid
from crosscast.forecast.calibration import RECENT_STEPS, Calibration
from crosscast.nn.ops import Tensor
from crosscast_onnx.feeds import Feeds
from crosscast_onnx.ragged import along, fill_forward, running_count
from crosscast_onnx.value import join


def finish(forecast: Tensor, feeds: Feeds, calibration: Calibration | None, grid: TimeGrid) -> Tensor:
    origin = feeds.length[:, None] - 1
    if calibration:
        quantiles = forecast + calibration.shifts * _swings(feeds.history, origin, grid)[..., None]
        levels = [quantiles[..., index : index + 1] for index in range(len(calibration.levels))]
        middle = calibration.levels.index(0.5)
        lower = list(accumulate(levels[middle::-1], np.minimum))
        forecast = join([*lower[:0:-1], *accumulate(levels[middle:], np.maximum)], 3)
    was_negative = along(running_count(feeds.history < 0), origin) > 0
    return np.where(was_negative[..., None], forecast, forecast.clip(0, None))


def _swings(history: Tensor, origin: Tensor, grid: TimeGrid) -> Tensor:
    """[batch, 1, targets] The unit that the calibration's shifts are in."""
    filled, seen = fill_forward(history), ~np.isnan(history)
    changed = np.where(running_count(seen) > 1, seen.astype(np.float64), 0)
    changes = abs(filled - join([filled[:, :1], filled], 1)[:, :-1]) * changed
    totals, counts = np.cumsum(changes, axis=1), np.cumsum(changed, axis=1)
    earlier = np.maximum(origin - max(RECENT_STEPS, (*grid.seasons, 1)[0]), 0)
    total, count = along(totals, origin), along(counts, origin)
    lately = (total - along(totals, earlier)) / np.maximum(count - along(counts, earlier), 1)
    swings = 0.8 * lately + 0.2 * total / np.maximum(count, 1)
    return np.where(swings > 0, swings, 0.1 * abs(along(filled, origin)) + 1e-9)
