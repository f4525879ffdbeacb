"""The scores of many runs in one table, with each model's rank in each task."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from crosscast.errors import some
from crosscast.metrics.metric import as_loss
from crosscast.report.ranks import Ranking
from crosscast.report.study import shared_metrics
from crosscast.report.tasks import Test, data_set_numbers, model_axes, task_numbers
from crosscast.report.wording import counted, metric_name
from crosscast.store.saved_run import SavedRun

NAMES = ["model", "backend", "device"]


class Labelled(NamedTuple):
    labels: dict[str, str]
    """Its value on each axis."""
    run: SavedRun


class Comparison:
    """A task is a set of test targets, and a candidate is a model with the settings that matter to it.

    Runs that differ only in the axis `seed` are repeats, and share their rows.
    """

    def __init__(self, runs: Sequence[Labelled]) -> None:
        repeats = defaultdict(list)
        for labels, run in runs:
            repeats[tuple((key, label) for key, label in labels.items() if key != "seed")].append(run)
        self._labels, self._runs = [dict(each) for each in repeats], list(repeats.values())
        manifests = [run.manifest for _, run in runs]
        shared = shared_metrics(manifests)
        self.metric = next(iter(shared), None)
        """The one that ranks."""
        self.metrics = shared | {name: way for each in manifests for name, way in each.metrics.items()}
        self._tests = [Test.of(first, self.metric) for first, *_ in self._runs]
        self._varied = model_axes(self._labels, self._tests)
        taken = {*NAMES, "point"}
        self.axes = {key: f"matrix.{key}" if key in taken else key for key in self._labels[0]}
        """The column of each."""

    @cached_property
    def _rows(self) -> pd.DataFrame:
        tasks = task_numbers(self._labels, self._tests, self._varied)
        parts = [
            _scores(runs).assign(task=task, **{self.axes[key]: label for key, label in labels.items()})
            for labels, runs, task in zip(self._labels, self._runs, tasks, strict=True)
        ]
        rows = pd.concat(parts, ignore_index=True)
        return rows.assign(candidate=self._candidates(rows))

    def _candidates(self, rows: pd.DataFrame) -> pd.Series[str]:
        """A baseline is the same at every lookback. Counted once for each, it would crowd the ranks."""
        names = rows["model"].copy()
        scored = rows[rows["jobs"] > 0]
        for column in ("backend", "device"):
            if scored.groupby(["task", "model"])[column].nunique().max() > 1:
                names += (" · " + rows[column]).where(rows["backend"] != "none", "")
        for key in self._varied if self.metric else ():
            others = [self.axes[each] for each in self._varied if each != key]
            scores = rows.groupby(["task", *NAMES, *others])[str(self.metric)].nunique(dropna=False)
            affected = set(scores[scores > 1].index.get_level_values("model"))
            affected = {each for each in rows["model"] if f"{key}.".startswith(f"model.{each}.")} or affected
            labels = rows[self.axes[key]]
            # The label of a mapping names its keys already.
            labels = labels.where(labels.str.contains(": "), f"{self._short(key)}: " + labels)
            names += (" (" + labels + ")").where(rows["model"].isin(affected), "")
        return names

    def _short(self, key: str) -> str:
        last = key.rpartition(".")[2]
        return last if sum(each.rpartition(".")[2] == last for each in self._varied) == 1 else key

    @cached_property
    def _losses(self) -> pd.DataFrame:
        """[tasks, candidates] For the tasks that have anything to rank."""
        if not self.metric:
            return pd.DataFrame()
        scores = self._rows.groupby(["task", "candidate"])[self.metric].first().unstack()
        losses = as_loss(scores[self._rows["candidate"].unique()], self.metrics[self.metric])
        return losses[losses.count(axis=1) > 1]

    @cached_property
    def ranking(self) -> Ranking | None:
        """Of the candidates that have a score in every task."""
        losses = self._losses.dropna(axis=1)
        if losses.empty or losses.shape[1] < 2:
            return None
        tests = [self._tests[task] for task in losses.index]
        return Ranking(losses, data_set_numbers(tests))

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each combination, model, backend and device. `rank` is within its task."""
        rows, places = self._rows, self._losses.rank(axis=1).to_dict("index")
        ranks = [places.get(row.task, {}).get(row.candidate, np.nan) for row in self._rows.itertuples()]
        average = self.ranking.average.to_dict() if self.ranking else {}
        rows = rows.assign(rank=ranks, average_rank=rows["candidate"].map(average).astype(float))
        scores = [each for name in self.metrics for each in (name, f"{name}_std")]
        order = [*NAMES, "point", "jobs", "n", *scores, "rank", "average_rank", "folder"]
        return rows[[*self.axes.values(), *order]]

    @cached_property
    def best(self) -> pd.DataFrame:
        """For each row and metric, whether no other in its task is better."""
        marks = {}
        for name, better in self.metrics.items():
            losses = as_loss(self._rows[name], better)
            marks[name] = (losses == losses.groupby(self._rows["task"]).transform("min")) & (
                better != "neither"
            )
        return pd.DataFrame(marks)

    @cached_property
    def ranks(self) -> pd.DataFrame:
        """A row for each candidate, best first. `behind` says that the test found the leader better."""
        if not self.ranking:
            return pd.DataFrame(columns=["model", "average_rank", "wins", "behind"])
        average = self.ranking.average
        columns = {"average_rank": average, "wins": self.ranking.wins}
        table = pd.DataFrame(columns, index=average.index).rename_axis("model").reset_index()
        return table.assign(behind=table["model"].isin(self.ranking.behind))

    @cached_property
    def conclusion(self) -> str:
        if not self.metric:
            return "The runs share no metric, so the models are not ranked. Give them the same metrics."
        found = ["No two models have a score in every task, so there are no average ranks."]
        if self.ranking:
            found = self.ranking.paragraphs(metric_name(self.metric))
            if lacking := [name for name in self._losses.columns if name not in self.ranking.losses]:
                found.append(f"Left out for lack of a score in some task: {some(lacking, 6)}.")
            if unscored := self._rows["task"].nunique() - len(self._losses):
                found.append(f"Left out for lack of scores: {counted(unscored, 'task')}.")
        return "\n".join(found)


def _scores(runs: list[SavedRun]) -> pd.DataFrame:
    """A model with a failed job has no score, since a mean of its other jobs could flatter it."""
    manifest, jobs = runs[0].manifest, [job for run in runs for job in run.manifest.jobs]
    metrics = list(manifest.metrics)
    scores = pd.concat([run.metrics for run in runs])
    if len(runs) > 1:  # each repeats the models that have no seed
        scores = scores.drop_duplicates([*NAMES, "fold", *metrics])
    groups = scores.groupby(NAMES, sort=False)
    spreads = groups[metrics].std().add_suffix("_std")
    table = groups[["n", *metrics]].mean().join(spreads).assign(jobs=groups.size()).reset_index()
    failed = {(job.model, job.backend): job.device for job in jobs if job.error}
    table = table[[each not in failed for each in zip(table["model"], table["backend"], strict=True)]]
    blank = [dict(zip(NAMES, (*each, device), strict=True)) | {"jobs": 0} for each, device in failed.items()]
    table = pd.DataFrame([*table.to_dict("records"), *blank], columns=table.columns)
    order = list(dict.fromkeys(job.model for job in jobs))
    table = table.sort_values("model", key=lambda names: names.map(order.index), kind="stable")
    return table.assign(point=manifest.point or "", folder=" ".join(run.folder.name for run in runs))
