"""Reads a run's test forecasts back, one job at a time, and keeps what the report needs of each."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from crosscast.arrays import Floats, Ints
from crosscast.dataset import TimeGrid
from crosscast.dataset.grid import DAY, occurring
from crosscast.evaluate.hierarchies import hierarchy_of
from crosscast.forecast.forecast import Forecast
from crosscast.forecast.scoring import Grouping, Score, Targets, score
from crosscast.metrics import Metric
from crosscast.report.significance import MOST_BLOCKS
from crosscast.store.files import reading
from crosscast.store.forecast_table import quantile_columns
from crosscast.store.manifest import JOB_COLUMNS
from crosscast.store.saved_run import SavedRun
from crosscast.windows.origins import scored_origins

MOST_SAMPLED = 50_000
NUDGE = 1e-6

View = tuple[str, str]
"""A series and a target."""


@dataclass(frozen=True, eq=False)
class Digest:
    backend: str
    device: str
    seed: int
    fold: int
    score: float
    share: Floats
    """[blocks] Each block's part of the fold's targets."""
    influence: Floats
    """[blocks]"""
    without_each: Floats
    """[series] The score of all the other series that the run tests. Empty for a hierarchy, whose
    aggregates repeat their members."""
    by_phase: Floats
    sample: Floats
    """Forecasts of the same targets for every job of the fold."""
    lines: dict[View, tuple[Ints, Floats]]
    """Rows, and their forecasts from windows that do not overlap: the point, then any quantiles."""


@dataclass(frozen=True)
class Phases:
    """The part of the calendar by which errors are broken down."""

    name: str
    labels: tuple[str, ...]

    @staticmethod
    def of(grid: TimeGrid, steps: Ints) -> tuple[Phases, Ints]:
        if grid.seconds is None:
            return Phases("", ("",)), np.zeros_like(steps)
        times = grid.local(steps)
        if grid.within_day:
            hours = tuple(f"{hour:02}:00" for hour in range(24))
            return Phases("time of day", hours), times.astype("M8[h]").view(np.int64) % 24
        if grid.seconds < 7 * DAY:
            days = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
            return Phases("day of the week", days), (times.astype("M8[D]").view(np.int64) + 3) % 7
        months = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
        return Phases("month", months), times.astype("M8[M]").view(np.int64) % 12


class Breakdown:
    """A run's test targets, over all its folds."""

    def __init__(self, run: SavedRun) -> None:
        self.run, self.data, self.levels = run, run.data, run.experiment.levels
        self.horizon, self.stride = run.experiment.window.horizon, int(run.experiment.window.stride)
        hierarchy, self.targets = hierarchy_of(run.experiment, self.data), list[Targets]()
        for fold in run.folds:
            origins = scored_origins(self.data, fold.test, self.horizon, self.stride)
            origins = hierarchy.with_members(origins) if hierarchy else origins
            self.targets.append(Targets(self.data, fold, origins, self.horizon))
        self.cycle, self._phases = Phases.of(self.data.grid, self.data.steps)
        # Blocks are stretches of time, so series that move together fall into the same ones.
        self._moments = np.unique(np.concatenate([self.data.steps[each.origins] for each in self.targets]))
        self.series = np.unique(np.concatenate([each.series for each in self.targets]))
        self.blocks = min(len(self._moments), MOST_BLOCKS)

    @cached_property
    def _weights(self) -> Floats:
        """For each time that is scored, how many values it has, however many origins forecast each."""
        by_row = np.zeros(len(self.data.steps))
        for each in self.targets:
            for batch in each.batches():
                rows = self.data.ahead(each.origins[batch], self.horizon)
                by_row[rows] = (~np.isnan(each.actual(batch))).sum(axis=2)
        counts = np.bincount(occurring(self.data.steps)[1], by_row).astype(float)
        return counts[counts > 0]

    @property
    def count(self) -> int:
        return sum(int(each.counts.sum()) for each in self.targets)

    @property
    def times(self) -> int:
        return len(self._weights)

    @property
    def effective_times(self) -> int:
        """A time at which few of the series are scored counts for less."""
        return round(self._weights.sum() ** 2 / (self._weights**2).sum()) if self.times else 0

    @cached_property
    def fingerprint(self) -> str:
        """Equal for runs that forecast the same values from the same origins."""
        data, digest = self.data, hashlib.sha256()
        for each in self.targets:
            names = (
                [data.series[index] for index in each.series],
                data.targets,
                len(each.origins),
                self.horizon,
            )
            digest.update(repr(names).encode())
            if data.grid.seconds:
                digest.update(data.grid.stamps(data.steps[each.origins]).tobytes())
            for actual in map(each.actual, each.batches()):
                digest.update(np.where(np.isnan(actual), np.inf, actual).tobytes())
        return digest.hexdigest()

    def yardstick(self, metric: Metric) -> Floats:
        """The score of a fixed forecast, which differs where the metric has another scale or levels."""
        outputs, scores = (
            np.arange(len(self.levels) or 1) - (self.levels.index(0.5) if self.levels else 0.0),
            [],
        )
        for each in self.targets:
            fixed = np.broadcast_to(
                outputs, (len(each.origins), self.horizon, len(self.data.targets), len(outputs))
            )
            quantiles = fixed if self.levels else None
            forecast = Forecast(each.origins, np.zeros(fixed.shape[:3]), "median", self.levels, quantiles)
            scores.append(score(forecast, each, {"": metric})[""].overall)
        return np.array(scores)

    def digests(self, metric: Metric, views: list[View]) -> Iterator[tuple[str, Digest]]:
        """Each scored job's model and digest."""
        for (model, *job), forecast in self._forecasts():
            yield model, self._digest(metric, views, forecast, *job)

    def _digest(
        self,
        metric: Metric,
        views: list[View],
        forecast: Forecast,
        backend: str,
        device: str,
        seed: int,
        fold: int,
    ) -> Digest:
        targets, data = self.targets[fold], self.data

        def block_of(origins: Ints) -> Ints:
            return (np.searchsorted(self._moments, data.steps[origins]) * self.blocks // len(self._moments))[
                :, None
            ]

        by_phase = Grouping(
            len(self.cycle.labels), lambda origins: self._phases[data.ahead(origins, self.horizon)]
        )
        blocks, phases = (
            score(forecast, targets, {"": metric}, by)[""]
            for by in (Grouping(self.blocks, block_of), by_phase)
        )
        # Each block in turn is given a little less weight. That serves any metric, a plugin's too.
        counts, *sums = (
            each.sum(axis=1, keepdims=True) - NUDGE * each for each in (blocks.counts, *blocks.sums)
        )
        without_each = np.full(len(self.series), blocks.overall)
        without_each[np.searchsorted(self.series, targets.series)] = blocks.without_each_series
        sample = forecast.point.ravel()[:: 1 + forecast.point.size // MOST_SAMPLED]
        return Digest(
            backend,
            device,
            seed,
            fold,
            score=blocks.overall,
            share=blocks.counts.sum(axis=(0, 2)) / max(int(blocks.counts.sum()), 1),
            influence=(blocks.overall - Score(metric, counts, sums).by_group) / NUDGE,
            without_each=without_each[:0] if data.members else without_each,
            by_phase=phases.by_group,
            sample=sample[~np.isnan(sample)],
            lines=dict(self._lines(forecast, views)),
        )

    def _lines(self, forecast: Forecast, views: list[View]) -> Iterator[tuple[View, tuple[Ints, Floats]]]:
        data, origins, spacing = self.data, forecast.origins, -(-self.horizon // self.stride) * self.stride
        for series, target in views:
            if series in data.series:
                place = data.series.index(series)
                own = np.arange(*np.searchsorted(origins, data.offsets[place : place + 2]))
                part = forecast.take(own[(origins[own[-1:]] - origins[own]) % spacing == 0])
                columns = [part.point, *map(part.quantile, part.levels)]
                values = np.column_stack([each[..., data.targets.index(target)].ravel() for each in columns])
                yield (series, target), (data.ahead(part.origins, self.horizon).ravel(), values)

    def _forecasts(self) -> Iterator[tuple[tuple[Any, ...], Forecast]]:
        """The inverse of `forecast_table`. A job's rows are consecutive row groups of their own."""
        path, columns = self.run.folder / "predictions.parquet", ["forecast", *quantile_columns(self.levels)]
        with reading(path), pq.ParquetFile(path, read_dictionary=JOB_COLUMNS[:3]) as file:

            def job_of(group: int) -> tuple[Any, ...]:
                return tuple(next(file.iter_batches(1, [group], JOB_COLUMNS, False)).to_pylist()[0].values())

            filled = [each for each in range(file.num_row_groups) if file.metadata.row_group(each).num_rows]
            for job, groups in groupby(filled, job_of):
                table, targets = (
                    file.read_row_groups(list(groups), columns, use_threads=False),
                    self.targets[job[-1]],
                )
                known = np.concatenate([~np.isnan(targets.actual(each)) for each in targets.batches()])
                values = np.full((len(columns), *known.shape), np.nan)
                for output, column in zip(values, table.columns, strict=True):
                    output.transpose(0, 2, 1)[known.transpose(0, 2, 1)] = column.to_numpy()
                quantiles = np.moveaxis(values[1:], 0, 3) if self.levels else None
                statistic = self.run.manifest.point or "median"
                yield job, Forecast(targets.origins, values[0], statistic, self.levels, quantiles)
