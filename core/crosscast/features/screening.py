"""A dataset with its outliers marked, and the views of it that models and post-processing are given."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from crosscast.arrays import Flags, Ints, by_length, ranges
from crosscast.dataset import Dataset
from crosscast.dataset.stack import HistoryStack, SeriesStack
from crosscast.features.outliers import find_launch, find_outliers

SUSPECT, WILD, STUCK, BEFORE_LAUNCH, LAUNCHED = 1, 2, 4, 8, 16


@dataclass(frozen=True, eq=False)
class ScreenedData:
    """Row numbers are those of `raw`. Scores always use `raw`, and models never see its wild rows."""

    raw: Dataset
    marks: Ints
    """[rows, targets] Any of the bits above. Only BEFORE_LAUNCH depends on later rows."""
    level_change: Ints
    """[rows, targets] As in `Findings`."""

    @classmethod
    def of(cls, data: Dataset) -> "ScreenedData":
        marks, changes = np.zeros(data.values.shape, np.int8), np.zeros(data.values.shape, np.int16)
        for _, rows in by_length(data.starts, data.stops):
            found = find_outliers(stack := SeriesStack(data.values[rows], data.grid))
            marks[rows] = SUSPECT * found.suspect + WILD * found.wild + STUCK * found.stuck
            changes[rows] = found.level_change
            if not np.abs(np.nan_to_num(stack.values[:, 0])).any(axis=1).all():
                before, launched = find_launch(stack)
                marks[rows] += (BEFORE_LAUNCH * (before & launched[:, -1:]) + LAUNCHED * launched).astype(
                    np.int8
                )
        return cls(data, marks, changes)

    @classmethod
    def unmarked(cls, data: Dataset) -> "ScreenedData":
        nothing = np.broadcast_to(np.int8(0), data.values.shape)
        return cls(data, nothing, nothing)

    def under(self, screening: bool) -> "ScreenedData":
        """For a model with `features.outliers` on or off."""
        return self if screening else self.unmarked(self.raw)

    def marked(self, bits: int | Ints) -> Flags:
        return self.marks & bits > 0

    @cached_property
    def clean(self) -> Dataset:
        """With the wild rows blank."""
        return self._without(WILD)

    @property
    def trusted(self) -> Dataset:
        """With the suspect rows blank too."""
        return self._without(WILD | SUSPECT)

    def learnable(self, stops: Ints) -> Dataset:
        """For a model that may learn from each series' rows before `stops`: without wild rows or later ones.

        A series that had been launched by then is without the zeros before its launch too.
        """
        launched = (stops > self.raw.starts) & (self.marks[stops - 1, 0] & LAUNCHED > 0)
        bits = (WILD + BEFORE_LAUNCH * launched).astype(np.int8)[self.raw.owners, None]
        return self._without(bits).hidden_from(stops)

    def select(self, series: Ints) -> "ScreenedData":
        rows = ranges(self.raw.starts[series], self.raw.stops[series])
        return ScreenedData(self.raw.select(series), self.marks[rows], self.level_change[rows])

    def around(self, origins: Ints) -> "tuple[ScreenedData, Ints]":
        """Just the series of these origins, and the origins as rows of that."""
        series, owners = np.unique(self.raw.series_of(origins), return_inverse=True)
        if len(series) == len(self.raw.series):
            return self, origins
        own = self.select(series)
        return own, origins - self.raw.starts[series][owners] + own.raw.starts[owners]

    def views(self, origins: Ints) -> Iterator[tuple[Ints, Dataset, Ints]]:
        """The data to forecast these origins from: which of them, a dataset, and their rows in it.

        Wild values are blank. So are suspect ones, for an origin whose latest value is suspect; and the
        zeros before a launch, for an origin after it.
        """
        marks = np.bitwise_or.reduce(self.marks[origins], axis=1)
        blanks = WILD + (marks & SUSPECT) + BEFORE_LAUNCH * (marks & LAUNCHED > 0)
        for bits in np.unique(blanks).tolist():
            places = np.flatnonzero(blanks == bits)
            own, rows = (self, origins[places]) if bits == WILD else self.around(origins[places])
            yield places, own.clean if bits == WILD else own._without(bits), rows

    def histories(self, origins: Ints) -> Iterator[tuple[Ints, HistoryStack]]:
        """The same views in stacks, each with the places of its origins among `origins`."""
        for places, data, rows in self.views(origins):
            for chosen, stack in data.histories(rows):
                at = origins[places[chosen], None]
                changes, stuck = self.level_change[at].astype(float), self.marks[at] & STUCK > 0
                yield places[chosen], replace(stack, level_change=changes, stuck=stuck)

    def _without(self, bits: int | Ints) -> Dataset:
        blank = self.marked(bits)
        return replace(self.raw, values=np.where(blank, np.nan, self.raw.values)) if blank.any() else self.raw
