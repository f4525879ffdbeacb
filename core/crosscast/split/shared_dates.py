"""Keeps a model from learning one series' test period from another series that moves with it."""

from dataclasses import replace

import numpy as np

from crosscast.arrays import Flags, Ints, ranges, spread_out
from crosscast.dataset import Dataset
from crosscast.split.fold import Fold

MOST_SERIES, MOST_ROWS = 100, 400
CHANGE_STEPS = (1, 4)
SIGNIFICANT = 5.0
"""Standard errors. Thousands of pairs are tried, and neighbouring changes are not independent."""


def common_cutoff(data: Dataset, fold: Fold) -> int | None:
    """The step from which no series may be learnt, or None if each may be up to its own test.

    It is the start of the earliest test, or a later one where that would discard half of the rows.
    """
    tested = np.flatnonzero((fold.test_stop > fold.test_start) & (fold.test_start > fold.train_start))
    starts = np.unique(data.steps[fold.test_start[tested]])
    if not len(starts) or (fold.test_start <= data.rows_from(starts[0])).all():
        return None
    if not _move_together(data, fold, tested):
        return None
    middle = np.median(data.steps[ranges(fold.train_start, fold.test_start)])
    return int(starts[min(int(np.searchsorted(starts, middle)), len(starts) - 1)])


def cut_at(data: Dataset, fold: Fold, cutoff: int) -> tuple[Fold, Fold]:
    """The fold to learn from, whose validation rows end at the cutoff; and the fold to test on.

    A series whose test starts before the cutoff is not tested, and is learnt from instead.
    """
    stop = np.clip(data.rows_from(cutoff), fold.train_start, fold.test_stop)
    early: Flags = fold.test_start < stop
    before = stop - fold.train_start
    validation = np.minimum(fold.test_start - fold.validation_start, before // 2)
    learning = Fold(fold.train_start, stop - validation, stop, stop)
    return learning, replace(fold, test_stop=np.where(early, fold.test_start, fold.test_stop))


def _move_together(data: Dataset, fold: Fold, tested: Ints) -> bool:
    """Whether, before their tests, a series rises and falls with one whose test starts later.

    Series that merely carry the same dates, as in many competitions' files, do not.
    """
    starts = data.steps[fold.test_start[tested]]
    chosen = np.union1d(spread_out(np.arange(len(tested)), MOST_SERIES), [starts.argmin(), starts.argmax()])
    series, starts = tested[chosen], starts[chosen]
    first, stop = fold.train_start[series], fold.test_start[series]
    steps = np.unique(data.steps[ranges(np.maximum(first, stop - MOST_ROWS), stop)])
    table = np.full((len(series), len(steps)), np.nan, np.float32)
    for row, start, end in zip(table, first, stop, strict=True):
        values, season = data.values[start:end, 0], data.grid.season
        if 1 < season <= len(values) // 2:  # a common season is no secret
            values, start = values[season:] - values[:-season], start + season
        _, own, shared = np.intersect1d(data.steps[start:end], steps, True, return_indices=True)
        row[shared] = values[own]
    for lag in CHANGE_STEPS:
        changes = np.diff(table[:, ::lag])
        # Without its drift, so that two series that only ever rise do not agree.
        drift = np.nansum(changes, 1, keepdims=True) / np.maximum(
            (~np.isnan(changes)).sum(1, keepdims=True), 1
        )
        signs = np.nan_to_num(np.sign(changes - drift) * (changes != 0))
        agreement = np.abs(signs @ signs.T) / np.sqrt(np.maximum(np.abs(signs) @ np.abs(signs).T, 1))
        if (agreement[starts[:, None] < starts] > SIGNIFICANT).any():
            return True
    return False
