"""Aggregates: series that are sums of others, grouped by their id and static columns."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from crosscast.arrays import Flags, Floats, Ints, by_length, fill_forward, ranges
from crosscast.dataset.dataset import Covariate, Dataset
from crosscast.dataset.ends import allowed_silence
from crosscast.dataset.names import columns_of, natural, series_name
from crosscast.errors import UserError

SUMMED, TOTAL, BOTTOM = "*", "total", "series"
KEY = "hierarchy"

Levels = tuple[tuple[str, ...], ...]
"""For each level, the columns that it keeps apart. The total has none."""


class Hierarchy:
    """The bottom series come first in a dataset, and then each level's aggregates."""

    def __init__(self, data: Dataset, levels: Levels, horizon: int) -> None:
        """`data` may hold the aggregates already."""
        self.data, self.levels = data, levels
        self.bottom = len(data.series) - len(data.members)
        self.patience = allowed_silence(data.grid, horizon)
        columns = columns_of(data, [*data.keys, *(name for level in levels for name in level)])
        self.columns = {name: list(values[: self.bottom]) for name, values in columns.items()}
        """Each id column, and each static one that a level names, for all series."""
        self.names, groups = list(data.series[: self.bottom]), []
        for level in levels:
            keys = [tuple(columns[name][series] for name in level) for series in range(self.bottom)]
            numbers = {key: len(self.names) + at for at, key in enumerate(sorted(set(keys), key=natural))}
            groups.append([numbers[key] for key in keys])
            for key in numbers:
                parts = dict.fromkeys(columns, SUMMED) | dict(zip(level, key, strict=True))
                self.names.append(series_name(tuple(parts.values()) or (SUMMED,)))
                for name, part in parts.items():
                    self.columns[name].append(part)
        self.groups = np.array(groups)
        """[levels, bottom series] The aggregate that each belongs to."""

    @property
    def level_names(self) -> list[str]:
        return [*(" × ".join(level) or TOTAL for level in self.levels), BOTTOM]

    @cached_property
    def level_of(self) -> Ints:
        """[series] Places in `level_names`."""
        places = np.full(len(self.names), len(self.levels))
        places[self.groups] = np.arange(len(self.levels))[:, None]
        return places

    @cached_property
    def matrix(self) -> Any:
        """[aggregates, bottom series] Sparse, with 1 for each member."""
        from scipy.sparse import csr_array

        members = np.tile(np.arange(self.bottom), len(self.levels))
        return csr_array((np.ones(members.size), (self.groups.ravel() - self.bottom, members)))

    def counted(self, step: int) -> Flags:
        """[bottom series] Those that are part of their aggregates' values at this step."""
        data = self.data
        rows = data.rows_at(np.arange(self.bottom), np.array(step))
        return _counted(data, self._last_seen, rows, np.arange(self.bottom), self.patience)

    def with_members(self, origins: Ints) -> Ints:
        """These origins, and those of each aggregate's members at the same time."""
        data, series = self.data, self.data.series_of(origins)
        above = series >= self.bottom
        pairs = self.matrix[series[above] - self.bottom].tocoo()
        rows, (first, stop) = data.rows_at(pairs.col, data.steps[origins[above]][pairs.row]), data.observed
        return np.union1d(origins, rows[(first[pairs.col] <= rows) & (rows < stop[pairs.col])])

    def summed(self) -> Dataset:
        """The data with its aggregates.

        A hole in one series would look like a fall in their sum. So models see the sum with that hole filled
        from the series' past, and it is not scored there.
        """
        data, count = self.data, len(self.names) - self.bottom
        if len(set(self.names)) < len(self.names):
            raise UserError(f'an id is "{SUMMED}", which names what an aggregate sums. Rename it.', KEY)
        reach = np.minimum(data.last_step - data.steps[data.observed[1] - 1], self.patience).clip(0)
        own = data.slices(
            np.arange(self.bottom), data.starts, np.maximum(data.stops, data.observed[1] + reach)
        )
        groups, owners = self.groups - self.bottom, own.owners
        first, last = np.full(count, own.steps.max()), np.full(count, own.steps.min())
        for level in groups:
            np.minimum.at(first, level, own.steps[own.starts])
            np.maximum.at(last, level, own.steps[own.stops - 1])
        offsets = np.concatenate([[0], np.cumsum(last + 1 - first)])
        rows = [(offsets[:-1] - first)[level[owners]] + own.steps for level in groups]
        values, recorded = self._sums(own, rows, offsets[-1])

        def merged(each: Covariate, longer: Covariate) -> Covariate:
            places, size = (list(groups), count) if each.role == "static" else (rows, offsets[-1])
            return replace(each, values=np.concatenate([each.values, _typical(longer, places, size)]))

        names, until = self.names[self.bottom :], dict(data.excluded_until)
        for series in np.flatnonzero([name in until for name in data.series]):
            until |= {names[each]: until[data.series[series]] for each in groups[:, series]}
        return replace(
            data,
            series=tuple(self.names),
            keys={name: tuple(self.columns[name]) for name in data.keys},
            offsets=np.concatenate([data.starts, data.offsets[-1] + offsets]),
            steps=np.concatenate([data.steps, ranges(first, last + 1)]),
            values=np.vstack([data.values, values]),
            recorded=np.vstack([data.values, recorded]),
            covariates=tuple(map(merged, data.covariates, own.covariates, strict=True)),
            members=dict(zip(names, np.bincount(groups.ravel()).tolist(), strict=True)),
            excluded_until=until,
        )

    def _sums(self, data: Dataset, rows: list[Ints], size: int) -> tuple[Floats, Floats]:
        """The aggregates' values for models, and for scores."""
        every, owners, stop = np.arange(len(data.steps)), data.owners, data.observed[1]
        counted = _counted(data, _last_seen(data), every, owners, self.patience)[:, None]
        missing = np.isnan(data.values)
        holes = missing & ~data.is_closed(every)[:, None]
        filled = data.values.copy()
        for _, own in by_length(data.starts, data.stops) if holes.any() else ():
            seasonal = fill_forward(data.values[own], data.grid.season)
            filled[own] = np.where(np.isnan(seasonal), fill_forward(data.values[own]), seasonal)
        ended = data.last_step - data.steps[stop - 1] > self.patience
        unknown = holes & ~((every >= stop[owners]) & ended[owners])[:, None]

        def total(terms: np.ndarray) -> Floats:
            sums = (sum(np.bincount(at, np.nan_to_num(each), size) for at in rows) for each in terms.T)
            return np.column_stack(list(sums))

        seen, known = total(~missing), total(data.values)
        mostly_seen = (seen > 0) & (seen >= total(holes & counted))
        values = np.where(mostly_seen, known + total(np.where(holes & counted, filled, 0)), np.nan)
        return values, np.where(mostly_seen & (total(unknown) == 0), known, np.nan)

    @cached_property
    def _last_seen(self) -> Ints:
        return _last_seen(self.data)


def _last_seen(data: Dataset) -> Ints:
    """[rows] The latest row with an observation, which may be an earlier series'."""
    return np.maximum.accumulate(np.where(np.isnan(data.values).all(axis=1), -1, np.arange(len(data.steps))))


def _counted(data: Dataset, last_seen: Ints, rows: Ints, series: Ints, patience: int) -> Flags:
    """Whether each series has begun by that row, which may lie outside it, and has not been silent long."""
    seen = last_seen[rows.clip(data.starts[series], data.stops[series] - 1)]
    return (data.starts[series] <= seen) & (seen <= rows) & (rows - seen <= patience)


def _typical(covariate: Covariate, places: list[Ints], size: int) -> Floats:
    """[size] The mean of the known values that fall in each place, or their commonest category."""
    known, result = ~np.isnan(covariate.values), np.full(size, np.nan)
    values = covariate.values[known]
    for level in (each[known] for each in places):
        if covariate.categories is None:
            counts = np.bincount(level, minlength=size)
            np.divide(np.bincount(level, values, size), counts, out=result, where=counts > 0)
        elif kinds := len(covariate.categories):
            pairs, counts = np.unique(level * kinds + values.astype(int), return_counts=True)
            at, codes = np.divmod(pairs[np.argsort(-counts, kind="stable")], kinds)
            at, commonest = np.unique(at, return_index=True)
            result[at] = codes[commonest]
    return result
