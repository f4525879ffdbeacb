"""Sends a plan's jobs to the executor, and puts each result on disk the moment that it arrives."""

import shutil
import time
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from crosscast.bundle import Bundle
from crosscast.jobs.division import seed_families, seed_stacks, series_parts
from crosscast.jobs.executor import Call, Event, Executor, Failed, Finished, attempt
from crosscast.jobs.job import Job
from crosscast.jobs.plan import Plan
from crosscast.jobs.work import Result, run_seeds
from crosscast.models.runtime import Checkpoint
from crosscast.notes import log
from crosscast.plugins import Plugins
from crosscast.runs.files import write_bundle, write_text
from crosscast.runs.folder import Unfinished, file_name
from crosscast.runs.manifest import JobRecord
from crosscast.runs.results import Results
from crosscast.runs.saved_model import MODELS, SavedModel, part_stem

ERRORS = "errors"

Watcher = Callable[[str, float, float], None]
"""Told a job's title, how much of that job is done and how much of the run, each from 0 to 1."""


class Conductor:
    def __init__(
        self, plan: Plan, folder: Path, results: Results, plugins: Plugins, watcher: Watcher | None
    ) -> None:
        self.plan, self.folder, self.results = plan, folder, results
        self.plugins, self.watcher = plugins, watcher
        self.unfinished = Unfinished(folder)
        self.records = [_record(index, job) for index, job in enumerate(plan.jobs)]
        self.parts = [
            {f"{index}-{a}-{b}": (a, b) for a, b in series_parts(job, len(plan.data.series))}
            for index, job in enumerate(plan.jobs)
        ]
        self.owner = {key: index for index, parts in enumerate(self.parts) for key in parts}
        self.done = {key: 0.0 for key, index in self.owner.items() if not plan.jobs[index].recipe.baseline}
        self.waiting = set(self.owner)
        self.families: dict[str, list[str]] = {}
        """The parts that wait for each answer from `seed_stacks`."""
        self.calls: dict[str, list[str]] = {}
        """The parts that each call trains."""
        self.started = time.time()

    def run(self, executor: Executor) -> list[JobRecord]:
        shutil.rmtree(self.folder / ERRORS, ignore_errors=True)  # those jobs are tried again
        finished = [key for key in self.owner if self.unfinished.has(key)]
        left = [key for key in self.owner if key not in finished]
        for family in seed_families(self.plan.jobs):
            keys = [key for index in family for key in self.parts[index]]
            if not set(keys) <= set(finished):
                job, question = self.plan.jobs[family[0]], f"stacks of {keys[0]}"
                self.families[question], left = keys, [key for key in left if key not in keys]
                executor.submit(self._call(question, seed_stacks, job, (job, len(keys), executor.slots)))
        for key in left:
            if key in self.done:
                executor.submit(self._training([key]))
        # The driver would otherwise sit idle while the workers train.
        for key in finished:
            self._close(key)
        for key in left:
            if key not in self.done:
                self._handle(attempt(self._training([key]), lambda message: None))
        for event in executor.events():
            for keys in self._handle(event):
                executor.submit(self._training(keys))
        # Only now: the other parts of a failed job are still saved, so that --resume need not repeat them.
        return [each.model_copy(update={"saved": None}) if each.error else each for each in self.records]

    def _training(self, keys: list[str]) -> Call:
        """For one part of a job, or for whole jobs that differ only in their seeds."""
        index, name = self.owner[keys[0]], keys[0] if len(keys) == 1 else f"{keys[0]}+{len(keys)}"
        job, self.calls[name] = self.plan.jobs[index], keys
        if len(self.parts[index]) > 1:
            job = job.part(self.plan.data, slice(*self.parts[index][name]))
        job = replace(job, checkpoint=self.unfinished.checkpoint(name))
        return self._call(name, run_seeds, job, (job, [self.plan.jobs[self.owner[key]].seed for key in keys]))

    def _call(self, name: str, function: Callable[..., object], job: Job, argument: object) -> Call:
        framework = job.recipe.framework if job.backend == "none" else job.backend
        return Call(name, function, self.plan.data, argument, framework, job.device, job.threads)

    def _handle(self, event: Event) -> list[list[str]]:
        """Takes in an event, and returns what can be trained next because of it."""
        if event.key in self.families:
            keys = self.families[event.key]
            parts = event.result if isinstance(event, Finished) else pairwise(range(len(keys) + 1))
            return [each for start, stop in parts for each in self._still_to_train(keys[start:stop])]
        keys = self.calls[event.key]
        if isinstance(event, Finished):
            for key, result in zip(keys, event.result, strict=True):
                self._finish(key, result)
            self.unfinished.forget(event.key)
        elif isinstance(event, Failed):
            if len(keys) > 1:
                return [[key] for key in keys]  # so that only the seed at fault fails
            self._fail(event)
        elif isinstance(event.content, Checkpoint):
            self.unfinished.keep(event.key, event.content.arrays)
        else:
            for key in keys:
                self._advance(key, min(event.content.done, 0.99))
        return []

    def _still_to_train(self, stack: list[str]) -> list[list[str]]:
        left = [key for key in stack if key in self.waiting]
        return [stack] if left == stack else [[key] for key in left]

    def _finish(self, key: str, result: Result) -> None:
        (outcome, model), index = result, self.owner[key]
        if model and (saved := self.records[index].saved):
            write_bundle(part_stem(self.folder / MODELS / saved, self.parts[index][key]), model)
        outcome.facts["start_seconds"] = max(outcome.facts.pop("started_at") - self.started, 0)
        self.unfinished.finish(key, outcome)
        self._close(key)

    def _fail(self, event: Failed) -> None:
        record = self.records[self.owner[event.key]]
        record.error = event.cause
        if event.details:
            details = self.folder / ERRORS / f"{event.key}.txt"
            write_text(details, event.details)
            record.error += f" (traceback in {details})"
        log.error("%s failed: %s", _title(record, self.plan), record.error)
        self._advance(event.key, 1.0)

    def _advance(self, key: str, done: float) -> None:
        if self.watcher and key in self.done:
            self.done[key] = done
            shares = [self.done[each] for each in self.parts[self.owner[key]]]
            title = _title(self.records[self.owner[key]], self.plan)
            self.watcher(title, sum(shares) / len(shares), sum(self.done.values()) / len(self.done))

    def _close(self, key: str) -> None:
        self.waiting.remove(key)
        self._advance(key, 1.0)
        index = self.owner[key]
        if self.waiting.isdisjoint(self.parts[index]):
            self._score(index, [self.unfinished.outcome(each) for each in self.parts[index]])

    def _score(self, index: int, outcomes: list[Bundle]) -> None:
        job, record = self.plan.jobs[index], self.records[index]
        row, calibration = self.results.add(index, job, outcomes)
        facts = [each.facts for each in outcomes]
        record.device = row["device"]
        record.start_seconds = round(min(each["start_seconds"] for each in facts), 3)
        record.predict_seconds = round(sum(each["predict_seconds"] for each in facts), 3)
        record.peak_megabytes = round(max(each["peak_megabytes"] for each in facts))
        for note in (note for each in facts for note in each["notes"]):
            log.warning("%s", note)
        if record.saved:
            seen = self.plan.data.observed[1] if facts[0]["refitted"] else job.fold.test_start
            learnt = calibration or facts[0]["learns"]
            last_step = (
                int(self.plan.data.steps[seen[seen > self.plan.data.starts] - 1].max()) if learnt else None
            )
            saved = SavedModel(job.recipe, list(self.parts[index].values()), last_step, calibration)
            saved.write(self.folder / MODELS / record.saved)
        self.plugins.notify("job_finished", metrics=row)


def _record(index: int, job: Job) -> JobRecord:
    return JobRecord(
        model=job.recipe.label,
        backend=job.backend,
        device=job.device,
        seed=job.seed,
        fold=job.fold_number,
        baseline=job.recipe.baseline,
        saved=file_name(f"{index}-{job.recipe.label}-{job.backend}") if "future" in job.origins else None,
    )


def _title(record: JobRecord, plan: Plan) -> str:
    experiment = plan.experiment
    details = (
        (record.backend != "none", record.backend),
        (len(experiment.device) > 1, record.device),
        (len(experiment.seed) > 1, f"seed {record.seed}"),
        (len(plan.folds) > 1, f"fold {record.fold}"),
    )
    return " · ".join([record.model, *(text for shown, text in details if shown)])
