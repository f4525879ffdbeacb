"""Many series, stored once and end to end."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np

from crosscast.arrays import Flags, Floats, Ints, by_length, ranges
from crosscast.dataset.bins import Bins
from crosscast.dataset.grid import WEEK_TICKS, Spans, TimeGrid
from crosscast.dataset.slots import consecutive_slots, regular_slots
from crosscast.dataset.stack import HistoryStack

Role = Literal["past", "future", "static"]
BLANK = "(blank)"
"""The category of a cell whose being blank means that there was none."""
FEWEST_REMEMBERED = 2_048


@dataclass(frozen=True, eq=False)
class Covariate:
    name: str
    role: Role
    values: Floats
    """One per row, or one per series when static. NaN is missing. For a category, its index."""
    categories: tuple[str, ...] | None = None

    def coded_as(self, categories: Sequence[str] | None) -> Floats:
        """Its values as indices into other categories. Numbers stay as they are."""
        if self.categories is None or categories is None:
            return self.values
        lookup = np.append(category_codes(self.categories, categories), np.nan)
        return lookup[np.nan_to_num(self.values, nan=-1).astype(np.int64)]


def rule_memory(grid: TimeGrid) -> int:
    """In rows: the longest season and eight of the main one, with a margin."""
    return max(FEWEST_REMEMBERED, 8 * grid.season, *grid.seasons) + 128


def category_codes(texts: Sequence[str], categories: Sequence[str]) -> Floats:
    """The index of each text; NaN for one that is no category."""
    codes = {text: code for code, text in enumerate(categories)}
    return np.array([codes.get(text, np.nan) for text in texts], np.float64)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Series `s` owns rows `offsets[s]` to `offsets[s + 1]`, oldest first.

    Neighbouring rows count as one step apart; a gap is a row of NaN. Rows after a series' last observation
    carry `future` covariates. An *origin*, anywhere in Crosscast, is the number of the last row that a
    forecast may see.
    """

    grid: TimeGrid
    series: tuple[str, ...]
    offsets: Ints
    steps: Ints
    """[rows] Where each row lies on the grid. It rises by one within a series, unless gaps are ignored."""
    targets: tuple[str, ...]
    values: Floats
    """[rows, targets] in float64 and original units. NaN is missing."""
    covariates: tuple[Covariate, ...] = ()
    keys: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """For each `data.series` column, its value for each series."""
    bins: Bins | None = None
    """Only where finer rows were summed, averaged or counted into its steps."""
    closures: dict[str, Spans] = field(default_factory=dict)
    """By series, the runs of `grid.clock_steps` within a week at which it is now closed."""
    excluded_until: dict[str, int] = field(default_factory=dict)
    """For each series whose last values were excluded, the step of the very last."""
    members: dict[str, int] = field(default_factory=dict)
    """For each aggregate, the number of series that it sums. Aggregates follow all other series."""
    recorded: Floats | None = None
    """In place of `values` for scoring, where some of those are estimates."""
    sparse_plans: list[str] = field(default_factory=list)
    """The `future` covariates that have come in a calendar, which leaves out the ordinary steps."""
    earlier_ranges: dict[str, list[float]] = field(default_factory=dict)
    """For each series whose first rows were cut off: each target's lowest value by then, and each highest."""
    links: list[tuple[str, str, float]] = field(default_factory=list)
    """From one series to another, with a weight above 0."""

    @property
    def actual(self) -> Floats:
        """[rows, targets] What forecasts are scored against."""
        return self.values if self.recorded is None else self.recorded

    @property
    def starts(self) -> Ints:
        return self.offsets[:-1]

    @property
    def stops(self) -> Ints:
        return self.offsets[1:]

    @property
    def owners(self) -> Ints:
        """[rows] The series of each row."""
        return np.repeat(np.arange(len(self.series), dtype=np.int32), np.diff(self.offsets))

    @cached_property
    def observed(self) -> tuple[Ints, Ints]:
        """For each series, the first row with an observation and the row after the last; else its start."""
        blank = np.isnan(self.values).all(axis=1)
        if not blank.any():
            return self.starts.copy(), self.stops.copy()
        rows = np.flatnonzero(~blank)
        bounds = np.searchsorted(rows, self.offsets)
        first, stop, seen = self.starts.copy(), self.starts.copy(), np.diff(bounds) > 0
        first[seen], stop[seen] = rows[bounds[:-1][seen]], rows[bounds[1:][seen] - 1] + 1
        return first, stop

    @property
    def last_steps(self) -> Ints:
        """The step of each series' latest observation, even an excluded one."""
        steps = self.steps[self.observed[1] - 1].astype(np.int64)
        if not self.excluded_until:
            return steps
        return np.maximum(
            steps, [self.excluded_until.get(*each) for each in zip(self.series, steps, strict=True)]
        )

    @property
    def last_step(self) -> int:
        return int(self.last_steps.max())

    def covariate(self, name: str) -> Covariate:
        return next(each for each in self.covariates if each.name == name)

    def by_row(self, name: str) -> Floats:
        """[rows] The values of a covariate, even a static one."""
        covariate = self.covariate(name)
        return covariate.values[self.owners] if covariate.role == "static" else covariate.values

    def spans(self) -> Iterator[slice]:
        return (slice(start, stop) for start, stop in pairwise(self.offsets.tolist()))

    def series_of(self, rows: Ints) -> Ints:
        return np.searchsorted(self.offsets, rows, side="right") - 1

    def rows_at(self, series: Ints, steps: Ints) -> Ints:
        """The row of each series and step, where no gap is ignored."""
        return (self.starts - self.steps[self.starts])[series] + steps

    def places(self, names: Iterable[str]) -> Ints:
        """The number of each series; -1 for a name that it lacks."""
        numbers = {name: number for number, name in enumerate(self.series)}
        return np.array([numbers.get(name, -1) for name in names], np.int64)

    def find(self, series: Ints, steps: Ints) -> Ints:
        """The row of each series and step; -1 where there is none."""
        if not self.skips_steps:
            rows = self.rows_at(series, steps)
            return np.where(
                (series >= 0) & (self.starts[series] <= rows) & (rows < self.stops[series]), rows, -1
            )
        span = np.int64(np.ptp(self.steps) + 1)
        rows = np.searchsorted(self.owners * span + self.steps, series * span + steps).clip(
            0, len(self.steps) - 1
        )
        return np.where((self.series_of(rows) == series) & (self.steps[rows] == steps), rows, -1)

    @property
    def skips_steps(self) -> bool:
        """Whether any gap was ignored."""
        return bool((self.steps[self.stops - 1] - self.steps[self.starts] >= self.stops - self.starts).any())

    def is_closed(self, rows: Ints) -> Flags:
        """Whether each row lies at a time when its own series is regularly closed."""
        closed = np.zeros(rows.shape, bool)
        if self.closures:
            slots = self.grid.clock_steps(self.steps[rows]) % (WEEK_TICKS // self.grid.size)
            kinds = {spans: kind for kind, spans in enumerate(dict.fromkeys([(), *self.closures.values()]))}
            own = np.array([kinds[self.closures.get(name, ())] for name in self.series])[self.series_of(rows)]
            for spans, kind in kinds.items():
                closed[own == kind] = np.searchsorted(np.ravel(spans), slots[own == kind], "right") % 2
        return closed

    def rows_from(self, step: int | Ints) -> Ints:
        """For each series, its first row at or after `step`, which may be its own; else its stop."""
        earlier = self.steps < (np.asarray(step)[self.owners] if np.ndim(step) else step)
        return self.starts + np.add.reduceat(earlier, self.starts, dtype=np.int64)

    def remembered(self, series: Ints, rows: Ints) -> Ints:
        """The first row that a rule on history reads to judge each of these. Data that was cut limits it."""
        if not self.earlier_ranges:
            return self.starts[series]
        return np.maximum(self.starts[series], rows - rule_memory(self.grid))

    def histories(self, origins: Ints) -> Iterator[tuple[Ints, HistoryStack]]:
        """The series of sorted origins in stacks, each with the places of its origins among them."""
        bounds = np.searchsorted(origins, self.offsets)
        series = np.flatnonzero(np.diff(bounds))
        firsts, stops = bounds[series], bounds[series + 1]
        for alike, rows in by_length(self.remembered(series, origins[firsts]), origins[stops - 1] + 1):
            chosen = ranges(firsts[alike], stops[alike])
            owners = np.repeat(np.arange(len(alike)), stops[alike] - firsts[alike])
            names, local = (
                tuple(self.series[each] for each in series[alike]),
                origins[chosen] - rows[owners, 0],
            )
            calm = np.zeros((len(chosen), 1, len(self.targets)))
            found = self.values[rows], self.grid, names, owners, local[:, None], calm, calm > 0
            yield chosen, HistoryStack(*found, earlier_ranges=self.earlier_ranges)

    def ahead(self, origins: Ints, horizon: int) -> Ints:
        """[origins, horizon] The rows that are forecast from each origin."""
        return origins[:, None] + np.arange(1, horizon + 1)

    def slices(self, series: Ints, starts: Ints, stops: Ints) -> Dataset:
        """A dataset of these row ranges. A range may run past the end of its series, into blank rows."""
        lengths = stops - starts
        wanted = ranges(starts, stops)
        rows = np.minimum(wanted, np.repeat(self.stops[series] - 1, lengths))
        beyond = wanted - rows

        def pick(values: Floats) -> Floats:
            picked = values[rows]
            picked[beyond > 0] = np.nan
            return picked

        return replace(
            self,
            series=tuple(self.series[index] for index in series),
            keys={name: tuple(keys[index] for index in series) for name, keys in self.keys.items()},
            offsets=np.concatenate([[0], np.cumsum(lengths)]),
            steps=self.steps[rows] + beyond,
            values=pick(self.values),
            recorded=None if self.recorded is None else pick(self.recorded),
            covariates=tuple(
                replace(each, values=each.values[series] if each.role == "static" else pick(each.values))
                for each in self.covariates
            ),
        )

    def select(self, series: Ints) -> Dataset:
        return self.slices(series, self.starts[series], self.stops[series])

    def without_aggregates(self) -> Dataset:
        if not self.members:
            return self
        until = {name: step for name, step in self.excluded_until.items() if name not in self.members}
        bottom = replace(self, members={}, recorded=None, excluded_until=until)
        return bottom.select(np.arange(len(self.series) - len(self.members)))

    def extended(self, horizon: int) -> Dataset:
        """The same series, each with at least `horizon` rows after its last observation."""
        stops = np.maximum(self.stops, self.observed[1] + horizon)
        if np.array_equal(stops, self.stops):
            return self
        return self.slices(np.arange(len(self.series)), self.starts, stops)

    def append(self, new: Dataset, consecutive: bool = False) -> Dataset:
        """With the series and rows of `new`, which has the same grid and columns.

        Its values win, and its blanks erase nothing. Steps between the two are gaps, unless `consecutive`.
        """
        numbers = {name: number for number, name in enumerate(dict.fromkeys(self.series + new.series))}
        moved = np.array([numbers[name] for name in new.series], np.int64)
        moving = [each.values for each in self.covariates if each.role != "static"]
        blank = np.logical_and.reduce([np.isnan(each) for each in (*self.values.T, *moving)])
        # The blank rows that were added for a forecast are no part of the history.
        blank[ranges(self.starts, np.maximum(self.observed[1], self.starts + 1))] = False
        kept = np.flatnonzero(~blank)
        series = np.concatenate([self.owners[kept], moved[new.owners]])
        steps = np.concatenate([self.steps[kept], new.steps])
        if consecutive:
            slots = consecutive_slots(series, steps, len(numbers))
        else:
            slots = regular_slots(series, steps, len(numbers), len(self.targets) + len(moving), self.grid)
        old_rows, new_rows = np.split(slots.positions, [len(kept)])

        def overlaid(old: Floats, later: Floats, static: bool = False) -> Floats:
            values = np.full((len(numbers) if static else len(slots.steps), *old.shape[1:]), np.nan)
            values[slice(len(old)) if static else old_rows] = old if static else old[kept]
            places = moved if static else new_rows
            values[places] = np.where(np.isnan(later), values[places], later)
            return values

        covariates = []
        for each in self.covariates:
            later, categories = new.covariate(each.name), each.categories
            if categories is not None:
                categories = tuple(sorted({*categories, *(later.categories or ())}))
            values = overlaid(each.coded_as(categories), later.coded_as(categories), each.role == "static")
            covariates.append(replace(each, values=values, categories=categories))
        added = np.flatnonzero(moved >= len(self.series))
        return replace(
            self,
            series=tuple(numbers),
            keys={name: (*keys, *(new.keys[name][at] for at in added)) for name, keys in self.keys.items()},
            offsets=slots.offsets,
            steps=slots.steps,
            values=overlaid(self.values, new.values),
            covariates=tuple(covariates),
            bins=new.bins or self.bins,
        )

    def with_gaps(self) -> Dataset:
        """With a blank row for each step that was ignored."""
        return self.select(np.arange(0)).append(self)

    def hidden_from(self, rows: Ints) -> Dataset:
        """The same rows, with targets and `past` covariates blank from `rows[s]` on in each series."""
        hidden = ranges(rows, self.stops)

        def hide(values: Floats) -> Floats:
            values = values.copy()
            values[hidden] = np.nan
            return values

        return replace(
            self,
            values=hide(self.values),
            recorded=None,
            covariates=tuple(
                replace(each, values=hide(each.values)) if each.role == "past" else each
                for each in self.covariates
            ),
        )
