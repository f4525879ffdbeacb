"""A dataset with its outliers marked, and the views of it that models and post-processing are given."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from crosscast.arrays import Flags, Ints, by_length, ranges
from crosscast.dataset import Dataset
from crosscast.dataset.stack import HistoryStack, SeriesStack
from crosscast.dataset.wall_clock import WallClock
from crosscast.features.outliers import find_events, find_outliers
from crosscast.features.spec import Features

EXTREME, LARGE, SUSPECT, BEFORE_LAUNCH = 1, 2, 4, 8
"""A bit for each of the `Outliers.blankings`, in their order."""
SPIKES = EXTREME | LARGE


class Spikes(NamedTuple):
    """The values that a forecast from the end of the data leaves out."""

    series: Ints
    steps: Ints
    marks: Ints
    """[spikes, targets]"""


@dataclass(frozen=True, eq=False)
class ScreenedData:
    """Row numbers are those of `raw`. Scores always use `raw`, and models see it with some rows blank."""

    raw: Dataset
    marks: Ints
    """[rows, targets] The blankings that each value belongs to."""
    active: Ints
    """[rows] The blankings that hold for an origin at that row."""
    level_change: Ints
    """[rows, targets] As in `Outliers`."""
    stuck: Flags
    covariates: frozenset[str] | None = None
    """Those that may explain an unusual value. None if nothing was looked for."""
    clock: WallClock | None = None
    """Where a clock change moves these rows against local time: how models are to read them."""
    _others: dict[frozenset[str], ScreenedData] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, data: Dataset, covariates: frozenset[str] | None = None) -> ScreenedData:
        """By default, every `future` covariate may explain a value."""
        known = [each for each in data.covariates if each.role == "future"]
        known = [each for each in known if covariates is None or each.name in covariates]
        marks, active = np.zeros(data.values.shape, np.int8), np.zeros(len(data.steps), np.int8)
        changes, stuck = np.zeros(marks.shape, np.int16), np.zeros(marks.shape, bool)
        for _, rows in by_length(data.starts, data.stops):
            planned = [each.values[rows] for each in known]
            events = find_events(SeriesStack(np.stack(planned, axis=2), data.grid)) if planned else None
            blankings, changes[rows], stuck[rows] = find_outliers(
                SeriesStack(data.values[rows], data.grid), events
            )
            marks[rows] = sum(each.rows * np.int8(1 << bit) for bit, each in enumerate(blankings))
            active[rows] = sum(each.active[..., 0] * np.int8(1 << bit) for bit, each in enumerate(blankings))
        return cls(data, marks, active, changes, stuck, frozenset(each.name for each in known))

    @classmethod
    def in_local_time(cls, data: Dataset) -> ScreenedData:
        """With seasons that follow the local clock."""
        if not (clock := WallClock.of(data)):
            return cls.of(data)
        found = cls.of(clock.data).rearranged(data, clock.seen)
        return replace(found, marks=found.marks * clock.kept[:, None], clock=clock)

    @classmethod
    def resumed(cls, data: Dataset, local_time: bool, earlier: Spikes, since: Ints) -> ScreenedData:
        """Judges each series from row `since` on. The rows before keep the verdicts that they had."""
        every = np.arange(len(data.series))
        starts = data.remembered(every, since)
        tail = data.slices(every, starts, data.stops)
        found, rows = (cls.in_local_time if local_time else cls.of)(tail), ranges(starts, data.stops)

        def spread(values: np.ndarray) -> np.ndarray:
            whole = np.zeros((len(data.steps), *values.shape[1:]), values.dtype)
            whole[rows] = values
            return whole

        marks, active, changes, stuck = map(
            spread, (found.marks, found.active, found.level_change, found.stuck)
        )
        marks[ranges(starts, since)] = 0
        known = data.find(earlier.series, earlier.steps)
        kept = (known >= 0) & (known < since[earlier.series])
        marks[known[kept]] = earlier.marks[kept]
        clock = WallClock.of(data) if local_time else None
        return cls(data, marks, active, changes, stuck, found.covariates, clock)

    @property
    def spikes(self) -> Spikes:
        rows = np.flatnonzero((self.marks & SPIKES).any(axis=1))
        series = self.raw.series_of(rows)
        marks = self.marks[rows] & self.active[self.raw.observed[1][series] - 1, None] & SPIKES
        return Spikes(series, self.raw.steps[rows], marks)

    @classmethod
    def unmarked(cls, data: Dataset) -> ScreenedData:
        nothing = np.broadcast_to(np.int8(0), data.values.shape)
        return cls(data, nothing, nothing[:, 0], nothing, np.broadcast_to(False, nothing.shape))

    def under(self, features: Features) -> ScreenedData:
        """For a model with these features. Only a covariate that it reads can explain a value to it."""
        covariates = frozenset(each.name for each in features.of("future"))
        if not features.outliers or self.covariates is None:
            return self.unmarked(self.raw)
        if covariates != self.covariates and covariates not in self._others:
            self._others[covariates] = self.of(self.raw, covariates)
        return self._others.get(covariates, self)

    def extremes_only(self) -> ScreenedData:
        return replace(
            self.unmarked(self.raw),
            marks=self.marks,
            active=self.active & EXTREME,
            covariates=self.covariates,
        )

    def before(self, stops: Ints, kinds: int = SPIKES | BEFORE_LAUNCH) -> Dataset:
        """Each series' rows before `stops`, without those of these kinds as they were known by then."""
        bits = np.where(stops > self.raw.starts, self.active[stops - 1] & kinds, 0)
        return self.without(bits).hidden_from(stops)

    def without(self, kinds: Ints) -> Dataset:
        """With the values blank that belong to these blankings, which are given for each series."""
        return self._without(kinds.astype(np.int8)[self.raw.owners, None])

    def select(self, series: Ints) -> ScreenedData:
        rows = ranges(self.raw.starts[series], self.raw.stops[series])
        return self.rearranged(self.raw.select(series), rows)

    def renamed(self, names: Mapping[str, str]) -> ScreenedData:
        """A model knows a series by its name, so it takes each of these for the other."""
        series = tuple(names.get(name, name) for name in self.raw.series)
        return replace(self, raw=replace(self.raw, series=series), _others={})

    def rearranged(self, data: Dataset, rows: Ints) -> ScreenedData:
        """What was found, for a dataset that is made of these rows."""
        found = self.marks[rows], self.active[rows], self.level_change[rows], self.stuck[rows]
        return ScreenedData(data, *found, self.covariates)

    def around(self, origins: Ints) -> tuple[ScreenedData, Ints]:
        """Just the series of these origins, and the origins as rows of that."""
        series, owners = np.unique(self.raw.series_of(origins), return_inverse=True)
        if len(series) == len(self.raw.series):
            return self, origins
        own = self.select(series)
        return own, origins - self.raw.starts[series][owners] + own.raw.starts[owners]

    def views(self, origins: Ints) -> Iterator[tuple[Ints, Dataset, Ints]]:
        """The data to forecast these origins from: which of them, a dataset, and their rows in it."""
        active = self.active[origins]
        for bits in np.unique(active).tolist():
            places = np.flatnonzero(active == bits)
            own, rows = self.around(origins[places])
            yield places, own._without(bits), rows

    def histories(self, origins: Ints) -> Iterator[tuple[Ints, HistoryStack]]:
        """The same views in stacks, each with the places of its origins among `origins`."""
        for places, data, rows in self.views(origins):
            for chosen, stack in data.histories(rows):
                at = origins[places[chosen], None]
                changes = self.level_change[at].astype(float)
                yield places[chosen], replace(stack, level_change=changes, stuck=self.stuck[at])

    def _without(self, bits: int | Ints) -> Dataset:
        blank = self.marks & bits > 0
        return replace(self.raw, values=np.where(blank, np.nan, self.raw.values)) if blank.any() else self.raw
