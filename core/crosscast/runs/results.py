"""Scores each job as it finishes, and writes the run's tables."""

from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from crosscast.arrays import Floats, Ints
from crosscast.bundle import Bundle
from crosscast.forecast.calibration import Calibration
from crosscast.forecast.finishing import finish
from crosscast.forecast.table import forecast_table
from crosscast.jobs import importance
from crosscast.jobs.job import Job
from crosscast.jobs.plan import Plan
from crosscast.metrics.scoring import Targets
from crosscast.notes import log
from crosscast.runs.curves import history_table, loss_table
from crosscast.runs.files import atomically, write_csv
from crosscast.runs.manifest import Agreement

ROWS_PER_GROUP = 250_000
JOB_COLUMNS = ["model", "backend", "device", "seed", "fold"]


class Results:
    """Predictions are streamed to disk; the other tables are small, and are written in the jobs' order."""

    def __init__(self, plan: Plan, folder: Path, files: ExitStack) -> None:
        self.plan, self.folder, self.levels = plan, folder, plan.experiment.levels
        self._files = files
        self._writers: dict[str, pq.ParquetWriter] = {}
        self._tables: dict[str, dict[int, pd.DataFrame]] = defaultdict(dict)
        self._targets: dict[int, Targets] = {}
        self._forecasts: dict[tuple[str, int, int], dict[str, Floats]] = defaultdict(dict)

    def add(self, index: int, job: Job, outcomes: list[Bundle]) -> tuple[dict[str, Any], Calibration | None]:
        """Take in the outcomes of a job's parts, and return its row of metrics and its calibration."""
        data = self.plan.data
        place = (job.recipe.label, job.backend, outcomes[0].facts["device"], job.seed, job.fold_number)
        labels: dict[str, Any] = dict(zip(JOB_COLUMNS, place, strict=True))
        raw = {part: _joined(outcomes, part, job) for part in job.origins}
        calibration = (
            Calibration.fit(data, job.origins["validation"], raw.pop("validation"), self.levels)
            if self.levels
            else None
        )
        forecasts = {part: finish(data, job.origins[part], each, calibration) for part, each in raw.items()}

        for part, file in (("test", "predictions.parquet"), ("train", "data/fitted.parquet")):
            if part in forecasts:
                self._stream(file, labels, job.origins[part], forecasts[part])
        if "future" in forecasts:
            table = forecast_table(labels, data, job.origins["future"], forecasts["future"], self.levels)
            self._tables["forecast.csv"][index] = table.to_pandas()
        if job.backend != "none" and len(self.plan.experiment.backend or ()) > 1:
            self._forecasts[job.recipe.label, job.seed, job.fold_number][job.backend] = forecasts["test"]
        self._keep("history.csv", index, labels, history_table(outcomes, self.plan.metrics))
        self._keep("data/losses.csv", index, labels, loss_table(outcomes))

        if importance.PART in forecasts:
            targets = Targets(data, job.fold, job.origins[importance.PART], job.recipe.horizon)
            metric, part_of = next(iter(self.plan.metrics.values())), partial(_joined, outcomes, job=job)
            shuffles = importance.importance_table(data, targets, job.recipe, metric, part_of, calibration)
            self._keep("importance.csv", index, labels, shuffles)

        row = self._score(index, labels, job, forecasts["test"])
        row["train_seconds"] = round(sum(each.facts["train_seconds"] for each in outcomes), 3)
        self._keep("metrics.csv", index, labels, {name: [value] for name, value in row.items()})
        return labels | row, calibration

    def write(self) -> None:
        for file, tables in self._tables.items():
            ordered = [tables[index] for index in sorted(tables)]
            write_csv(self.folder / file, pd.concat([each for each in ordered if len(each)] or ordered[:1]))

    def agreement(self) -> list[Agreement]:
        gaps: dict[tuple[str, str, str], float] = defaultdict(float)
        order = self.plan.experiment.backend or []
        for (model, _, _), forecasts in self._forecasts.items():
            for one, other in combinations(
                [each for each in order if each in forecasts and forecasts[each].size], 2
            ):
                gap = np.abs(forecasts[one] - forecasts[other]).max() / max(
                    np.abs(forecasts[one]).max(), 1e-30
                )
                gaps[model, one, other] = max(gaps[model, one, other], float(gap))
        titles = [entry.title for entry in self.plan.experiment.model]
        ordered = sorted(gaps.items(), key=lambda item: titles.index(item[0][0]))
        return [
            Agreement(model=model, backends=(one, other), relative=gap)
            for (model, one, other), gap in ordered
        ]

    def _score(self, index: int, labels: dict[str, Any], job: Job, forecast: Floats) -> dict[str, Any]:
        data = self.plan.data
        if job.fold_number not in self._targets:
            self._targets[job.fold_number] = Targets(data, job.fold, job.origins["test"], job.recipe.horizon)
        targets = self._targets[job.fold_number]
        scores, counts = targets.score(forecast, self.levels, self.plan.metrics), targets.counts.astype(int)
        for name, score in scores.items():
            if skipped := int(counts.sum() - score.counts.sum()):
                log.warning(
                    "%s leaves out %s of %s targets: %s.",
                    name,
                    f"{skipped:,}",
                    f"{counts.sum():,}",
                    score.metric.undefined,
                )
        by_series = {
            "series": np.repeat(np.array(data.series, object)[targets.series], len(data.targets)),
            "target": data.targets * len(targets.series),
            "n": counts.sum(axis=1).ravel(),
        }
        by_step = {"step": np.arange(job.recipe.horizon) + 1, "n": counts.sum(axis=(0, 2))}
        self._keep(
            "metrics_by_series.csv",
            index,
            labels,
            by_series | {n: s.by_series.ravel() for n, s in scores.items()},
        )
        self._keep("metrics_by_step.csv", index, labels, by_step | {n: s.by_step for n, s in scores.items()})
        return {"n": int(counts.sum())} | {name: score.overall for name, score in scores.items()}

    def _keep(self, file: str, index: int, labels: dict[str, Any], columns: dict[str, Any]) -> None:
        self._tables[file][index] = pd.DataFrame(labels | columns)

    def _stream(self, file: str, labels: dict[str, Any], origins: Ints, forecast: Floats) -> None:
        size = max(1, ROWS_PER_GROUP // (forecast.shape[1] * forecast.shape[2]))
        for start in range(0, max(len(origins), 1), size):
            chunk = slice(start, start + size)
            table: pa.Table = forecast_table(
                labels, self.plan.data, origins[chunk], forecast[chunk], self.levels, scored=True
            )
            if file not in self._writers:
                draft = self._files.enter_context(atomically(self.folder / file))
                # Forecasts seldom repeat, and statistics on every column take a fifth of the time.
                repeating = table.column_names[: table.column_names.index("forecast")]
                writer = pq.ParquetWriter(
                    draft, table.schema, use_dictionary=repeating, write_statistics=["model"]
                )
                self._writers[file] = self._files.enter_context(writer)
            self._writers[file].write_table(table)


def _joined(outcomes: list[Bundle], part: str, job: Job) -> Floats:
    pieces = [each.arrays[f"forecast/{part}"] for each in outcomes if f"forecast/{part}" in each.arrays]
    return np.concatenate(pieces) if pieces else np.zeros((0, job.recipe.horizon, job.recipe.targets, 1))
