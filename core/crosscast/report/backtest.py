"""Reads a run's test forecasts back, one job at a time, and keeps what the report needs of each."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow.parquet as pq

from crosscast.arrays import Floats, Ints
from crosscast.dataset import TimeGrid
from crosscast.dataset.grid import DAY
from crosscast.forecast.table import quantile_columns
from crosscast.metrics import Metric
from crosscast.metrics.scoring import Score, Targets
from crosscast.report.significance import MOST_BLOCKS
from crosscast.runs.files import reading
from crosscast.runs.results import JOB_COLUMNS
from crosscast.windows.origins import scored_origins

if TYPE_CHECKING:
    from crosscast.runs.run import Run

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
    """[series] The score of all the other series that the run tests."""
    by_phase: Floats
    sample: Floats
    """Forecasts of the same targets for every job of the fold."""
    lines: dict[View, tuple[Ints, Floats]]
    """Rows, and their forecasts [rows, outputs] from windows that do not overlap."""


@dataclass(frozen=True)
class Cycle:
    """The part of the calendar by which errors are broken down."""

    name: str
    phases: tuple[str, ...]

    @staticmethod
    def of(grid: TimeGrid, steps: Ints) -> "tuple[Cycle, Ints]":
        if grid.seconds is None:
            return Cycle("", ("",)), np.zeros_like(steps)
        times = grid.local(steps)
        if grid.within_day:
            hours = tuple(f"{hour:02}:00" for hour in range(24))
            return Cycle("time of day", hours), times.astype("M8[h]").view(np.int64) % 24
        if grid.seconds < 7 * DAY:
            days = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
            return Cycle("day of the week", days), (times.astype("M8[D]").view(np.int64) + 3) % 7
        months = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
        return Cycle("month", months), times.astype("M8[M]").view(np.int64) % 12


class Backtest:
    """A run's test targets, over all its folds."""

    def __init__(self, run: "Run") -> None:
        self.run, self.data, self.levels = run, run.data, run.experiment.levels
        self.horizon, self.stride = run.experiment.window.horizon, run.experiment.window.stride
        self.targets = [
            Targets(
                self.data, fold, scored_origins(self.data, fold.test, self.horizon, self.stride), self.horizon
            )
            for fold in run.folds
        ]
        self.cycle, self._phases = Cycle.of(self.data.grid, self.data.steps)
        # Blocks are stretches of time, so series that move together fall into the same ones.
        self._moments = np.unique(np.concatenate([self.data.steps[each.origins] for each in self.targets]))
        self.series = np.unique(np.concatenate([each.series for each in self.targets]))
        self.blocks = min(len(self._moments), MOST_BLOCKS)

    @cached_property
    def _weights(self) -> Floats:
        """For each time that is scored, how many values it has, however many origins forecast each."""
        by_row = np.zeros(len(self.data.steps))
        for each in self.targets:
            by_row[self.data.ahead(each.origins, self.horizon)] = (~np.isnan(each.actual)).sum(axis=2)
        counts = np.bincount(self.data.steps - self.data.steps.min(), by_row).astype(float)
        return counts[counts > 0]

    @cached_property
    def count(self) -> int:
        return sum(int(np.count_nonzero(~np.isnan(each.actual))) for each in self.targets)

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
            names = [data.series[index] for index in each.series], data.targets, each.actual.shape
            digest.update(repr(names).encode())
            if data.grid.seconds:
                digest.update(data.grid.stamps(data.steps[each.origins]).tobytes())
            digest.update(np.where(np.isnan(each.actual), np.inf, each.actual).tobytes())
        return digest.hexdigest()

    def yardstick(self, metric: Metric) -> Floats:
        """The score of a fixed forecast, which differs where the metric has another scale or levels."""
        outputs = np.arange(len(self.levels) or 1) - (self.levels.index(0.5) if self.levels else 0.0)
        forecasts = (np.broadcast_to(outputs, (*each.actual.shape, len(outputs))) for each in self.targets)
        pairs = zip(self.targets, forecasts, strict=True)
        return np.array([each.score(fixed, self.levels, {"": metric})[""].overall for each, fixed in pairs])

    def digests(self, metric: Metric, views: list[View]) -> Iterator[tuple[str, Digest]]:
        """Each scored job's model and digest."""
        for (model, *job), forecast in self._forecasts():
            yield model, self._digest(metric, views, forecast, *job)

    def _digest(
        self,
        metric: Metric,
        views: list[View],
        forecast: Floats,
        backend: str,
        device: str,
        seed: int,
        fold: int,
    ) -> Digest:
        targets = self.targets[fold]
        scored = targets.scored(forecast, self.levels)
        columns = metric.tally(scored)

        ranks = np.searchsorted(self._moments, self.data.steps[targets.origins])
        blocks = (ranks * self.blocks // len(self._moments))[:, None]
        by_origin = [each.sum(axis=1, keepdims=True) for each in columns]
        counts, *sums = totals = self._totals(targets, by_origin, blocks, self.blocks)
        score = Score(metric, sums, counts)
        # Each block in turn is given a little less weight. That serves any metric, a plugin's too.
        lighter = [each.sum(axis=1, keepdims=True) - NUDGE * each for each in totals]
        without_each = np.full(len(self.series), score.overall)
        without_each[np.searchsorted(self.series, targets.series)] = score.without_each_series

        phases = self._phases[self.data.ahead(targets.origins, self.horizon)]
        phase_counts, *phase_sums = self._totals(targets, columns, phases, len(self.cycle.phases))
        sample = scored.forecast[columns[0]]
        return Digest(
            backend,
            device,
            seed,
            fold,
            score=score.overall,
            share=counts.sum(axis=(0, 2)) / max(counts.sum(), 1),
            influence=(score.overall - Score(metric, lighter[1:], lighter[0]).by_step) / NUDGE,
            without_each=without_each,
            by_phase=Score(metric, phase_sums, phase_counts).by_step,
            sample=sample[:: 1 + len(sample) // MOST_SAMPLED].copy(),
            lines=dict(self._lines(targets.origins, forecast, views)),
        )

    def _totals(self, targets: Targets, columns: list[Any], bins: Ints, count: int) -> list[Any]:
        """Each column summed to [series, bins, targets], so that a `Score` takes bins for steps."""
        owners = np.searchsorted(targets.series, self.data.series_of(targets.origins))
        shape = (len(targets.series), count, len(self.data.targets))
        cells = (((owners[:, None] * count + bins) * shape[2])[..., None] + np.arange(shape[2])).ravel()
        return [np.bincount(cells, each.ravel(), int(np.prod(shape))).reshape(shape) for each in columns]

    def _lines(
        self, origins: Ints, forecast: Floats, views: list[View]
    ) -> Iterator[tuple[View, tuple[Ints, Floats]]]:
        data, spacing = self.data, -(-self.horizon // self.stride) * self.stride
        for series, target in views:
            if series in data.series:
                place = data.series.index(series)
                own = np.arange(*np.searchsorted(origins, data.offsets[place : place + 2]))
                own = own[(origins[own[-1:]] - origins[own]) % spacing == 0]
                values = forecast[own, :, data.targets.index(target)].reshape(-1, forecast.shape[3])
                yield (series, target), (data.ahead(origins[own], self.horizon).ravel(), values)

    def _forecasts(self) -> Iterator[tuple[tuple[Any, ...], Floats]]:
        """The inverse of `forecast_table`. A job's rows are consecutive row groups of their own."""
        path, columns = self.run.folder / "predictions.parquet", quantile_columns(self.levels)
        with reading(path), pq.ParquetFile(path, read_dictionary=JOB_COLUMNS[:3]) as file:

            def job_of(group: int) -> tuple[Any, ...]:
                return tuple(next(file.iter_batches(1, [group], JOB_COLUMNS, False)).to_pylist()[0].values())

            filled = [each for each in range(file.num_row_groups) if file.metadata.row_group(each).num_rows]
            for job, groups in groupby(filled, job_of):
                table = file.read_row_groups(list(groups), columns or ["forecast"], use_threads=False)
                known = ~np.isnan(self.targets[job[-1]].actual)
                forecast = np.full((*known.shape, table.num_columns), np.nan)
                for output, column in enumerate(table.columns):
                    forecast[..., output].transpose(0, 2, 1)[known.transpose(0, 2, 1)] = column.to_numpy()
                yield job, forecast
