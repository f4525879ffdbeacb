"""From gathered rows to a network's batch: centring and seasonal lags, on any backend's tensors."""

from typing import NamedTuple

import numpy as np

from crosscast.abilities import Statistic
from crosscast.arrays import Ints
from crosscast.features.spec import Features, Lag
from crosscast.nn.network import Batch, Task
from crosscast.nn.ops import Ops, Tensor


class WindowRows(NamedTuple):
    """What is gathered for a batch of origins: scaled and filled, but not yet centred."""

    values: Tensor
    """[batch, offsets, targets] The targets at `WindowLayout.offsets`, none of which is after the origin."""
    source: Tensor
    """The same shape: 1 where a value was observed, -1 where it is from an earlier season, else 0."""
    known: Tensor
    """[batch, lookback + horizon, channels] Future covariates, then calendar terms."""
    past: Tensor
    """[batch, lookback, channels]"""
    static: Tensor


class WindowLayout:
    """Which rows a window reads, and how they become a `Batch`."""

    def __init__(self, features: Features, lookback: int, horizon: int, ops: Ops) -> None:
        self.features, self.lookback, self.horizon, self.ops = features, lookback, horizon, ops
        self.window = np.arange(1 - lookback, horizon + 1)
        sources = np.hstack([np.zeros((len(self.window), 0), int), *map(self._sources_of, features.lags)])
        self.offsets = np.union1d(self.window[:lookback], sources[sources <= 0])
        if features.lags:
            owners = np.repeat(np.arange(len(features.lags)), [lag.cycles for lag in features.lags])
            self._sources = ops.constant(np.searchsorted(self.offsets, np.minimum(sources, 0)))
            # [window, lags, sources] 1 where a source belongs to the lag, and is not after the origin.
            self._counted = ops.constant(np.eye(len(features.lags))[:, owners] * (sources <= 0)[:, None])

    @property
    def reach(self) -> int:
        """The steps of history that a window can read, the origin included."""
        return 1 - int(self.offsets[0])

    def task(self, targets: int, outputs: int, season: int, point: Statistic = "median") -> Task:
        features = self.features
        known = features.channels("future") + features.calendar_channels + 3 * len(features.lags) * targets
        return Task(
            self.lookback,
            self.horizon,
            targets,
            outputs,
            past=known + features.channels("past") if "past" in features.uses else 0,
            future=known if "future" in features.uses else 0,
            static=features.channels("static") + features.level * targets,
            season=season,
            point=point,
            lags=len(features.lags) if "future" in features.uses else 0,
            adaptive=features.adaptive,
        )

    def batch(self, rows: WindowRows) -> tuple[Batch, Tensor]:
        """The batch, and the level [batch, 1, targets] that `center` and `uncenter` need."""
        ops, features, lookback = self.ops, self.features, self.lookback
        history = rows.values[:, -lookback:]
        level = self._level(history)
        known = ops.concat([rows.known, *self._lags(rows, level)], 2) if features.lags else rows.known
        past = ops.concat([known[:, :lookback], rows.past], 2) if "past" in features.uses else rows.past
        future = known[:, lookback:] if "future" in features.uses else known[:, lookback:, :0]
        static = ops.concat([rows.static, level[:, 0]], 1) if features.level else rows.static
        observed = ops.relu(rows.source[:, -lookback:])
        return Batch(self.center(history, level), observed, past, future, static), level

    def center(self, values: Tensor, level: Tensor) -> Tensor:
        return values if self.features.center == "none" else (values - level) * self.features.gain

    def uncenter(self, output: Tensor, level: Tensor) -> Tensor:
        """A network's output [batch, horizon, targets, outputs], back in scaled units."""
        return output if self.features.center == "none" else output / self.features.gain + level[..., None]

    def zero(self, level: Tensor) -> Tensor:
        """What an output of 0 stands for, in scaled units."""
        return level * 0.0 if self.features.center == "none" else level

    @property
    def stretch(self) -> float:
        """And what each unit more adds to that."""
        return 1.0 if self.features.center == "none" else 1 / self.features.gain

    def _sources_of(self, lag: Lag) -> Ints:
        """[window, cycles] As offsets from the origin."""
        unknown = np.maximum(self.window - 1, 0) // lag.steps * lag.seasonal
        return self.window[:, None] - lag.steps * (unknown[:, None] + np.arange(1, lag.cycles + 1))

    def _level(self, history: Tensor) -> Tensor:
        return self.ops.mean(history, 1, keepdims=True) if self.features.center == "mean" else history[:, -1:]

    def _lags(self, rows: WindowRows, level: Tensor) -> list[Tensor]:
        """For each lag: its value, its change since the origin's own lag, and whether there is one."""
        ops, lookback = self.ops, self.lookback

        def total(values: Tensor) -> Tensor:
            # With the batch last, whole rows are copied, which is many times as quick as single values.
            by_offset = ops.reshape(ops.transpose(values, (1, 0, 2)), (len(self.offsets), -1))
            sums = self._counted @ ops.take(by_offset, self._sources)
            sums = ops.reshape(sums, (*sums.shape[:2], -1, values.shape[2]))
            return ops.transpose(sums, (2, 0, 3, 1))  # [batch, window, targets, lags]

        usable = ops.abs(rows.source)
        count = total(usable)
        present = ops.clip(count, None, 1.0)
        lagged = total(self.center(rows.values, level) * usable) / ops.clip(count, 1.0, None)
        change = (lagged - lagged[:, lookback - 1 : lookback]) * present * present[:, lookback - 1 : lookback]
        shape = (-1, len(self.window), count.shape[2] * count.shape[3])
        return [ops.reshape(each, shape) for each in (lagged, change, present)]
