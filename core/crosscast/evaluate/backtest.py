"""Fit, forecast, post-process, score: the one path that runs, searches and `Forecaster` all take."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from crosscast.arrays import Arrays
from crosscast.dataset.hierarchy import Hierarchy
from crosscast.evaluate import importance
from crosscast.evaluate.budget import Budget
from crosscast.evaluate.cache import Cache, MemoryCache
from crosscast.evaluate.combining import Combine
from crosscast.evaluate.division import choose_heat, raced_parts, series_parts
from crosscast.evaluate.finishing import Finishing, Total
from crosscast.evaluate.job import Job, Origins
from crosscast.evaluate.nodes import Node, Single
from crosscast.evaluate.outcome import Usage
from crosscast.evaluate.scheduler import Scheduler
from crosscast.evaluate.translation import FUTURE, TEST, Translation
from crosscast.evaluate.work import Stage, Work
from crosscast.execute.executor import Executor, Failed, attempt_here, cores
from crosscast.features.screening import ScreenedData
from crosscast.forecast.forecast import Forecast
from crosscast.forecast.postprocess import needs_validation
from crosscast.forecast.scoring import Score, Targets, score
from crosscast.metrics import Metric
from crosscast.models.fitted import FittedModel
from crosscast.plugins.registry import load
from crosscast.train.runtime import Progress

Watcher = Callable[[Job, Progress], None]


@dataclass(frozen=True, eq=False)
class Result:
    """All that one job gave. Its forecasts are post-processed."""

    job: Job
    targets: Targets
    test: Forecast
    scores: Mapping[str, Score]
    validation: Forecast | None = None
    """Only if the job asked for it."""
    fitted: Forecast | None = None
    future: Forecast | None = None
    """Of the live series whose `future` covariates are known."""
    shuffled: Sequence[tuple[str, float, float]] = ()
    """For each shuffle of a covariate: its name, and the first metric before and after."""
    model: FittedModel | None = None
    """Only for a final job."""
    steps: Sequence[str] = ()
    """What post-processing was done, in words."""
    curves: Sequence[Arrays] = ()
    usage: Usage = field(default_factory=Usage)
    notes: Sequence[str] = ()
    unreconciled: Mapping[str, Score] = field(default_factory=dict)
    """For a hierarchy: the scores before its forecasts were made to add up."""
    totals: Mapping[int, Total] = field(default_factory=dict)
    """By their number of steps."""


def backtest(
    data: ScreenedData,
    jobs: Sequence[Job],
    executor: Executor | None = None,
    cache: Cache | None = None,
    watcher: Watcher | None = None,
) -> Iterator[tuple[Job, Result | Failed]]:
    """Each job as soon as it is over. A model that several jobs need, as a member or not, is trained once.

    With no executor the tasks run here, and the watcher hears from each while it runs. Tasks that are
    already in the cache are not run again.
    """
    translation = Translation(data, jobs)
    graph = _Graph(translation, cache or MemoryCache(), cores() if executor else 1)
    given = dict(zip(graph.nodes, translation.jobs, strict=True))

    def report(work: Work, validation: list[float] | None) -> None:
        for node in graph.users[work] if watcher else ():
            shares = [each.done for each in node.works()]
            own = validation if isinstance(node, Single) else None
            watcher(given[node], Progress(min(sum(shares) / len(shares), 0.99), own))  # type: ignore[misc]

    scheduler, waiting = Scheduler(graph.data, executor, graph.cache, report), list(graph.nodes)
    targets: dict[Origins, Targets] = {}
    hierarchy = next(
        (Hierarchy(data.raw, job.hierarchy, job.recipe.horizon) for job in jobs if job.hierarchy), None
    )

    def finished() -> Iterator[tuple[Job, Result | Failed]]:
        for node in [each for each in waiting if each.reach(Stage.REFIT, scheduler)]:
            waiting.remove(node)
            job, origins = given[node], given[node].origins
            if origins not in targets:
                targets[origins] = Targets(data.raw, job.fold, origins.test, job.recipe.horizon)
            key = f"{graph.nodes.index(node)}"
            result = partial(
                _result, job, node, translation, targets[origins], Finishing(job, data, hierarchy)
            )
            yield job, node.failure(Stage.REFIT) or attempt_here(key, result)
            node.release()
            graph.forget(node)

    scheduler.start(list(graph.users))
    yield from finished()
    for _ in scheduler.run():
        yield from finished()


class _Graph:
    """A node for each job and member, over one `Work` for each distinct single model."""

    def __init__(self, translation: Translation, cache: Cache, cores: int) -> None:
        self.data, self.cache, self.cores = translation.view.data, cache, cores
        self._requests, jobs = translation.requests, translation.jobs.values()
        self.users: dict[Work, list[Node]] = {}
        """The jobs that wait for each."""
        self._alike: dict[tuple[object, ...], list[Work]] = defaultdict(list)
        singles = {job: self._node(job, True, None) for job in jobs if not job.recipe.members}
        self.nodes = [singles.get(job) or self._node(job, True, None) for job in jobs]
        for node in self.nodes:
            for work in node.works():
                self.users[work].append(node)

    def forget(self, node: Node) -> None:
        """Its job is over, though another ensemble may yet refit a member that it gave no weight."""
        for work in node.works():
            self.users[work].remove(node)

    def _node(self, job: Job, listed: bool, budget: Budget | None) -> Node:
        if not job.recipe.members:
            return Single(job, self.data, self._work(job, listed, budget), self.cache)
        ensemble = load(job.recipe.model)(**job.recipe.options)
        budget = Budget(ensemble.seconds) if ensemble.seconds and ensemble.optional_members else budget
        members = [self._node(job.member(each), False, budget) for each in job.recipe.members]
        return Combine(job, self.data, ensemble, members)

    def _work(self, job: Job, listed: bool, budget: Budget | None) -> Work:
        recipe = job.recipe
        place = job.backend, job.device, id(job.origins), None if recipe.deterministic else job.seed
        alike = self._alike[recipe.name, *place]
        if not (work := next((each for each in alike if each.serves(job)), None)):
            series = len(self.data.raw.series)
            heat = choose_heat(job, self.data.raw) if budget else np.zeros(0, int)
            spans = raced_parts(heat, series) if len(heat) else series_parts(job, series, self.cores)
            job = replace(job, requests=self._requests(job))
            alike.append(work := Work(job, len(self.users), spans, listed, budget))
            self.users[work], work.heat = [], [(each, each + 1) for each in heat.tolist()]
        steps = (job.postprocessors[name] for name in recipe.postprocess)
        if job.validate or (listed and job.weighs_levels) or any(map(needs_validation, steps)):
            work.job = replace(work.job, validate=True)
        work.job = replace(work.job, trial=True) if job.trial else work.job
        work.budget = budget and work.budget  # no limit if any of its users needs it in full
        work.held = bool(work.heat and work.budget)
        return work


def _result(job: Job, node: Node, translation: Translation, targets: Targets, finishing: Finishing) -> Result:
    recipe, forecast = job.recipe, partial(translation.forecast, job, made=node.forecast)
    test = forecast(TEST) or Forecast.empty(recipe.horizon, recipe.targets, recipe.point, recipe.levels)
    fitted, future = (forecast(name) if job.final else None for name in ("fitted", FUTURE))
    finishing.fit(partial(forecast, "validation"))
    unreconciled = score(test, targets, job.metrics) if job.hierarchy else {}
    test, future = finishing.reconciled(test), finishing.future(future)
    scores = score(test, targets, job.metrics)
    model = finishing.model(node.model()) if job.final else None
    if model and model.last_step is not None:
        model = replace(model, last_step=translation.view.real_step(model.last_step))
    steps = [each.describe() for each in (*node.steps.values(), finishing.reconciliation) if each]
    passing = [f"In the test, {each}" if future and each not in future.notes else each for each in test.notes]
    notes = [*node.notes(), *passing, *(future.notes if future else ()), *_left_out(scores, targets)]
    return Result(
        job,
        targets,
        test,
        scores,
        forecast("validation") if job.validate else None,
        fitted,
        future,
        list(_shuffled(node, next(iter(job.metrics.values())))),
        model,
        steps,
        node.curves(),
        node.usage(),
        list(dict.fromkeys(notes)),
        unreconciled,
        finishing.totals(test, future),
    )


def _shuffled(node: Node, metric: Metric) -> Iterator[tuple[str, float, float]]:
    job, origins, data = node.job, node.job.origins.importance, node.data.raw
    if not (len(origins) and (shuffles := importance.shuffles(data, job.recipe))):
        return
    targets, test = Targets(data, job.fold, origins, job.recipe.horizon), node.forecast(TEST)
    assert test
    before = score(test.at(origins), targets, {"": metric})[""].overall
    for name, covariate in shuffles.items():
        if forecast := node.forecast(name):
            yield covariate, before, score(forecast, targets, {"": metric})[""].overall


def _left_out(scores: Mapping[str, Score], targets: Targets) -> Iterator[str]:
    total = int(targets.counts.sum())
    for name, each in scores.items():
        if skipped := total - int(each.counts.sum()):
            yield f"{name} leaves out {skipped:,} of {total:,} targets: {each.metric.undefined}."
