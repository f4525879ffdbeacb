"""Series of one length as one array, with the operations along time that the rules on history need.

Those rules use only these methods and elementwise NumPy, and change no array in place. An exporter can
therefore trace them into a graph, by overriding the methods.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from crosscast.arrays import Flags, Floats, Ints, fill_forward
from crosscast.dataset.grid import TimeGrid


@dataclass(frozen=True, eq=False)
class SeriesStack:
    """The arguments called `x` have the axes of `values`."""

    values: Floats
    """[series, rows, targets] NaN is missing."""
    grid: TimeGrid

    @property
    def rows(self) -> Ints:
        """[rows] 0, 1, 2 ..."""
        return np.arange(self.values.shape[1])

    def earlier(self, x: Floats, steps: int) -> Floats:
        """Each row's value that many rows before; NaN where the series had not begun."""
        result = np.empty(x.shape)
        result[:, :steps], result[:, steps:] = np.nan, x[:, : max(x.shape[1] - steps, 0)]
        return result

    def fill_forward(self, x: Floats, period: int = 1) -> Floats:
        """Each NaN replaced by the latest value a whole number of periods before, if there is one."""
        return fill_forward(x, period)

    def any(self, condition: Flags) -> bool:
        """For skipping work that would change nothing. A graph cannot branch, and answers True."""
        return bool(condition.any())


@dataclass(frozen=True, eq=False)
class HistoryStack(SeriesStack):
    """A stack with origins in it. Rows after an origin may be present, and no method returns them."""

    names: tuple[str, ...]
    """[series]"""
    owners: Ints
    """[origins] The series of each."""
    origins: Ints
    """[origins, 1] The row of each, within its series."""
    level_change: Floats
    """[origins, 1, targets] The rows since a recent change of level, negative after a fall; else 0."""
    stuck: Flags
    """[origins, 1, targets] Whether the target has held one value for too long for that to be chance."""
    earlier_ranges: dict[str, list[float]] = field(default_factory=dict, kw_only=True)
    """As in `Dataset`."""

    def at(self, x: Floats, back: Ints | int = 0) -> Floats:
        """[origins, len(back), targets] `x` so many rows before each origin, or at the first row."""
        return x[self.owners[:, None], np.maximum(self.origins - back, 0)]

    def highest(self, x: Floats) -> Floats:
        """[origins, 1, targets] The largest of `x` up to each origin; NaN if there is none."""
        return self.at(np.fmax.accumulate(x, axis=1))

    def extremes(self) -> tuple[Floats, Floats]:
        """[origins, 1, targets] The lowest and the highest value up to each origin; NaN if there is none."""
        low, high = -self.highest(-self.values), self.highest(self.values)
        if not self.earlier_ranges:
            return low, high
        earlier = self.by_series(self.earlier_ranges, [np.nan] * 2 * low.shape[2])
        return np.fmin(low, earlier[..., : low.shape[2]]), np.fmax(high, earlier[..., low.shape[2] :])

    def by_series(self, values: dict[str, list[float]], default: list[float]) -> Floats:
        """[origins, 1, targets] Each origin's entry in a table by series name."""
        return np.array([values.get(name, default) for name in self.names])[self.owners, None]

    def latest(self, horizon: int, period: int = 1) -> Floats:
        """[origins, horizon, targets] For each step, the last value seen a whole number of periods before.

        Where there is none it is the last value of all, and 0 for a target that was never seen.
        """
        back = -np.arange(1, horizon + 1) % period
        found = self.at(self.fill_forward(self.values, period), back)
        lacking = np.isnan(found) | (self.origins < back)[..., None]
        return np.nan_to_num(np.where(lacking, self.at(self.fill_forward(self.values)), found))

    def recent_mean(self, x: Floats, steps: int) -> Floats:
        """[origins, 1, targets] The mean of `x` over the last `steps` rows; NaN if all are missing."""
        return next(self.recent_means(x, steps))

    def recent_means(self, x: Floats, *spans: int) -> Iterator[Floats]:
        """`recent_mean` for each of several numbers of steps."""
        known = ~np.isnan(x)
        sums = np.cumsum(np.where(known, x, 0), axis=1), np.cumsum(known, axis=1)
        for steps in spans:
            begun = (self.origins >= steps)[..., None]
            total, count = (self.at(each) - np.where(begun, self.at(each, steps), 0) for each in sums)
            yield np.where(count > 0, total / np.maximum(count, 1), np.nan)
