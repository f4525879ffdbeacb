"""The latest rows of a long history, which are all that a forecast needs, and the way back to the whole."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from crosscast.dataset.dataset import Dataset

MOST_UNCUT_ROWS = 500_000
SLACK = 1.05
"""The rows kept may grow by this factor before they are cut again."""


def cut(data: Dataset, length: int, multiple: int) -> tuple[Dataset | None, Dataset]:
    """The earlier rows, if they are worth setting aside; and at least `length` of each series' latest.

    A series loses a whole `multiple` of rows, so that blocks counted from its start stay where they were.
    """
    surplus = np.maximum(data.observed[1] - data.starts - length, 0) // multiple * multiple
    if len(data.steps) <= max(MOST_UNCUT_ROWS, SLACK * (len(data.steps) - surplus.sum())):
        return None, data
    long, every = np.flatnonzero(surplus), np.arange(len(data.series))
    earlier = data.slices(long, data.starts[long], (data.starts + surplus)[long])
    unknown = [np.nan] * 2 * len(data.targets)
    known = np.hsplit(np.array([data.earlier_ranges.get(name, unknown) for name in data.series]), 2)
    ends = (
        each(each.reduceat(data.values, data.starts), own)
        for each, own in zip((np.fmin, np.fmax), known, strict=True)
    )
    ranges = dict(zip(data.series, np.hstack(list(ends)).tolist(), strict=True))
    recent = data.slices(every, data.starts + surplus, data.stops)
    return replace(earlier, bins=None, earlier_ranges={}), replace(recent, earlier_ranges=ranges)


def rejoined(parts: Sequence[Dataset], consecutive: bool) -> Dataset:
    """Oldest first, and later values win. By halves, since each join reads both sides whole."""
    if len(parts) == 1:
        return parts[0]
    first, last = (
        rejoined(each, consecutive) for each in (parts[: len(parts) // 2], parts[len(parts) // 2 :])
    )
    settled = {name: getattr(last, name) for name in ("closures", "excluded_until", "sparse_plans")}
    return replace(first.append(last, consecutive), earlier_ranges={}, **settled)
