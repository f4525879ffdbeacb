"""Writes the run's tables from its jobs' results."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from crosscast.arrays import Floats
from crosscast.evaluate.backtest import Result
from crosscast.evaluate.groups import by_series_group
from crosscast.evaluate.plan import Plan
from crosscast.forecast.forecast import Forecast
from crosscast.metrics.metric import as_loss
from crosscast.store.curves import history_table, loss_table
from crosscast.store.files import atomically, write_csv
from crosscast.store.forecast_table import forecast_table, totals_table
from crosscast.store.manifest import Agreement, JobRecord

ROWS_PER_GROUP = 250_000


class TableWriter:
    """Predictions are streamed to disk; the other tables are small, and are written in the jobs' order."""

    def __init__(self, plan: Plan, folder: Path, files: ExitStack) -> None:
        self.plan, self.data, self.folder = plan, plan.data.raw, folder
        self._files = files
        self._writers: dict[str, pq.ParquetWriter] = {}
        self._tables: dict[str, dict[int, pd.DataFrame]] = defaultdict(dict)
        self._forecasts: dict[tuple[str, int, int], dict[str, Floats]] = defaultdict(dict)

    def add(self, index: int, record: JobRecord, result: Result) -> dict[str, Any]:
        """Returns the job's row of metrics.csv."""
        job, labels = result.job, record.labels

        def keep(file: str, columns: Any) -> None:
            self._tables[file][index] = pd.DataFrame(labels | columns)

        self._stream("predictions.parquet", labels, result.test)
        if result.fitted:
            self._stream("data/fitted.parquet", labels, result.fitted)
        if job.backend and len(self.plan.experiment.backend or ()) > 1:
            values = result.test.point if result.test.quantiles is None else result.test.quantiles
            self._forecasts[job.recipe.label, job.seed, job.fold_number][job.backend] = values
        keep("history.csv", history_table(result.curves, job.metrics))
        keep("data/losses.csv", loss_table(result.curves))
        if result.shuffled:
            keep("importance.csv", _importance(result))

        targets, scores = result.targets, result.scores.items()
        by_series = {
            "series": np.repeat(np.array(self.data.series, object)[targets.series], len(self.data.targets)),
            "target": self.data.targets * len(targets.series),
            "n": targets.counts.sum(axis=1).ravel(),
        }
        by_step = {"step": np.arange(job.recipe.horizon) + 1, "n": targets.counts.sum(axis=(0, 2))}
        keep("metrics_by_series.csv", by_series | {name: each.by_series.ravel() for name, each in scores})
        keep("metrics_by_step.csv", by_step | {name: each.by_group for name, each in scores})
        for file, table in self._breakdowns(labels, result):
            keep(file, dict(table))
        row = {"n": int(targets.counts.sum())} | {name: each.overall for name, each in scores}
        row["train_seconds"] = round(result.usage.train_seconds, 3)
        keep("metrics.csv", {name: [value] for name, value in row.items()} | {"point": job.recipe.point})
        return labels | row | {"point": job.recipe.point}

    def _breakdowns(self, labels: dict[str, Any], result: Result) -> Iterator[tuple[str, pd.DataFrame]]:
        """The scores of totals, levels and groups, each after its file."""
        targets, rows = result.targets, []
        for steps, total in result.totals.items():
            table = totals_table(labels, self.data, steps, total.test, total.targets.actual())
            self._append("predictions_of_totals.parquet", table)
            rows.append(
                {"steps": steps, "n": len(table)}
                | {name: each.overall for name, each in total.scores.items()}
            )
        if rows:
            yield "metrics_of_totals.csv", pd.DataFrame(rows)
        if hierarchy := self.plan.hierarchy:
            names, first = hierarchy.level_names, next(iter(result.scores))
            codes = hierarchy.level_of[targets.series]
            levels = by_series_group(codes, len(names), targets, result.scores)
            before = result.unreconciled[first].by_series_group(codes, len(names))
            yield "metrics_by_level.csv", pd.DataFrame({"level": names} | levels | {"unreconciled": before})
        if groups := [
            pd.DataFrame(
                {"by": each.name, "group": each.labels} | each.scores(result.test, targets, result.scores)
            )
            for each in self.plan.groups
        ]:
            table = pd.concat(groups, ignore_index=True)
            yield "metrics_by_group.csv", table[table["n"] > 0]

    def write(self) -> None:
        for file, tables in self._tables.items():
            ordered = [tables[index] for index in sorted(tables)]
            write_csv(self.folder / file, pd.concat([each for each in ordered if len(each)] or ordered[:1]))

    def agreement(self) -> list[Agreement]:
        gaps: dict[tuple[str, str, str], float] = defaultdict(float)
        order = self.plan.experiment.backend or []
        for (model, _, _), forecasts in self._forecasts.items():
            present = [each for each in order if each in forecasts and forecasts[each].size]
            for one, other in combinations(present, 2):
                gap = np.abs(forecasts[one] - forecasts[other]).max()
                gap /= max(np.abs(forecasts[one]).max(), 1e-30)
                gaps[model, one, other] = max(gaps[model, one, other], float(gap))
        titles = [entry.title for entry in self.plan.experiment.model]
        ordered = sorted(gaps.items(), key=lambda item: titles.index(item[0][0]))
        return [
            Agreement(model=model, backends=(one, other), relative=gap)
            for (model, one, other), gap in ordered
        ]

    def _stream(self, file: str, labels: dict[str, Any], forecast: Forecast) -> None:
        size = max(1, ROWS_PER_GROUP // (forecast.horizon * len(self.data.targets)))
        for start in range(0, max(len(forecast.origins), 1), size):
            table = forecast_table(labels, self.data, forecast.take(slice(start, start + size)), scored=True)
            self._append(file, table)

    def _append(self, file: str, table: pa.Table) -> None:
        if file not in self._writers:
            draft = self._files.enter_context(atomically(self.folder / file))
            # Forecasts seldom repeat, and statistics on every column take a fifth of the time.
            repeating = [*table.column_names[: table.column_names.index("forecast")], "point"]
            writer = pq.ParquetWriter(
                draft, table.schema, use_dictionary=repeating, write_statistics=["model"]
            )
            self._writers[file] = self._files.enter_context(writer)
        self._writers[file].write_table(table)


def _importance(result: Result) -> dict[str, Any]:
    covariates, before, after = map(np.array, zip(*result.shuffled, strict=True))
    better = next(iter(result.job.metrics.values())).better
    change = (as_loss(after, better) - as_loss(before, better)) / abs(before[0] or np.nan)
    return {"covariate": covariates, "score": before, "shuffled": after, "worsening": 100 * change}
