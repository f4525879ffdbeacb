"""What the training rows say about the features that would help. Nothing here sees any other row."""

from functools import cached_property

import numpy as np

from crosscast.arrays import Floats, spread_out
from crosscast.dataset import Dataset
from crosscast.features.scaling import signed_log
from crosscast.split import Fold

MOST_SERIES = 200
MOST_ROWS = 50_000


class Evidence:
    def __init__(self, data: Dataset, fold: Fold) -> None:
        self.data, self.fold = data, fold
        self.lengths = fold.validation_start - fold.train_start

    @cached_property
    def length(self) -> int:
        """The training length of the series in which a typical training row lies."""
        ordered = np.sort(self.lengths)
        return int(ordered[np.searchsorted(np.cumsum(ordered), ordered.sum() / 2)])

    @cached_property
    def samples(self) -> list[Floats]:
        """Training rows of some series, one target at a time, leaving out those that never vary."""
        start, stop = self.fold.train
        chosen = spread_out(np.flatnonzero(self.lengths > 3), MOST_SERIES)
        most = max(MOST_ROWS // max(len(chosen), 1), 5_000)
        blocks = (self.data.values[max(start[each], stop[each] - most) : stop[each]] for each in chosen)
        columns = (column for block in blocks for column in block.T)
        return [column for column in columns if len(np.unique(column[~np.isnan(column)])) > 1]

    @cached_property
    def season(self) -> int:
        """The frequency's main cycle, if the training rows hold one whole; else 1."""
        return next((steps for steps in self.data.grid.seasons[:1] if steps <= self.length), 1)

    @cached_property
    def multiplicative(self) -> bool:
        """Whether step-to-step swings grow about as fast as the level, so that logarithms even them out."""
        levels, swings = [], []
        for column in self.samples:
            if np.nanmin(column) < 0:
                return False
            level, swing = (column[1:] + column[:-1]) / 2, np.abs(np.diff(column))
            order = np.argsort(level)[: np.count_nonzero(level >= 0)]
            halves = np.array_split(order, 2)
            if len(order) >= 8 and all(swing[half].any() for half in halves):
                levels.append(np.diff([np.log1p(level[half].mean()) for half in halves])[0])
                swings.append(np.diff([np.log(swing[half].mean()) for half in halves])[0])
        if not levels or np.median(levels) < 0.05:
            return False
        return bool(np.dot(levels, swings) > 0.7 * np.dot(levels, levels))

    def standardized(self, log: bool) -> list[Floats]:
        columns = (signed_log(column) if log else column for column in self.samples)
        return [(column - np.nanmean(column)) / np.nanstd(column) for column in columns]

    def change(self, steps: int, log: bool) -> float:
        """The root mean square of the change over `steps`, in standard deviations of the series."""
        changes = [column[steps:] - column[:-steps] for column in self.standardized(log)]
        joined = np.concatenate([np.zeros(0), *changes])
        joined = joined[~np.isnan(joined)]
        return float(np.sqrt(np.mean(joined**2))) if joined.any() else 1.0

    def drift(self, log: bool) -> float:
        """How far the level of the last third lies from that of the first, in standard deviations."""
        gaps = []
        for column in self.standardized(log):
            first, _, last = np.array_split(column[~np.isnan(column)], 3)
            gaps.append(abs(last.mean() - first.mean()) if len(last) else 0.0)
        return float(np.median(gaps)) if gaps else 0.0
