"""Runs a plan's backtest, and puts each job's tables and model on disk the moment that it is over."""

import shutil
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from crosscast.evaluate.backtest import Result, backtest
from crosscast.evaluate.job import Job
from crosscast.evaluate.plan import Plan
from crosscast.execute.executor import Executor, Failed
from crosscast.notes import Notes, log
from crosscast.plugins import Plugins
from crosscast.runs.prediction import Prediction
from crosscast.runs.publishing import FinalJob
from crosscast.store.files import write_text
from crosscast.store.folder import Unfinished, file_name
from crosscast.store.manifest import Agreement, JobRecord
from crosscast.store.saved_model import MODELS, write_model
from crosscast.store.tables import TableWriter
from crosscast.train.runtime import Progress

ERRORS = "errors"

RunWatcher = Callable[[str, float, float], None]
"""Told a job's title, how much of that job is done and how much of the run, each from 0 to 1."""


@dataclass
class Collected:
    records: list[JobRecord]
    agreement: list[Agreement] = field(default_factory=list)
    saved: list[FinalJob] = field(default_factory=list)


def collect(
    plan: Plan, folder: Path, executor: Executor, plugins: Plugins, notes: Notes, watcher: RunWatcher | None
) -> Collected:
    shutil.rmtree(folder / ERRORS, ignore_errors=True)  # those jobs are tried again
    places, started = {job: index for index, job in enumerate(plan.jobs)}, time.time()
    collected = Collected([job_record(job) for job in plan.jobs])
    done = {job: 0.0 for job in plan.jobs if not job.recipe.baseline}

    def watch(job: Job, progress: Progress) -> None:
        if watcher and job in done:
            done[job] = progress.done
            watcher(_title(job, plan), progress.done, sum(done.values()) / len(done))

    with ExitStack() as files:
        tables, kept = TableWriter(plan, folder, files), {}
        for job, result in backtest(plan.data, plan.jobs, executor, Unfinished(folder), watch):
            index, record = places[job], collected.records[places[job]]
            watch(job, Progress(1.0, None))
            if isinstance(result, Failed):
                record.error = _explained(result, folder)
                log.error("%s failed: %s", _title(job, plan), record.error)
                continue
            _fill(record, result, started)
            if result.model:
                record.saved = file_name(f"{index}-{record.model}-{record.backend}")
                write_model(folder / MODELS / record.saved, result.model)
                kept[index] = FinalJob(result.model.recipe, _prediction(record, plan, result))
            notes.extend(result.notes)
            plugins.notify("job_finished", metrics=tables.add(index, record, result))
            del result  # before the next is made
        tables.write()
    collected.agreement, collected.saved = tables.agreement(), [kept[index] for index in sorted(kept)]
    return collected


def job_record(job: Job) -> JobRecord:
    place = {
        "backend": job.backend or "none",
        "device": job.device,
        "seed": job.seed,
        "fold": job.fold_number,
    }
    return JobRecord.model_validate({"model": job.recipe.label, "baseline": job.recipe.baseline, **place})


def _prediction(record: JobRecord, plan: Plan, result: Result) -> Prediction:
    future = result.future or result.test.take(np.zeros(0, int))
    totals = {steps: each.future or each.test.take(np.zeros(0, int)) for steps, each in result.totals.items()}
    return Prediction(record.labels, plan.data.raw, plan.data.raw.keys, future, totals)


def _fill(record: JobRecord, result: Result, started: float) -> None:
    usage = result.usage
    record.device, record.postprocessing = usage.device, list(result.steps)
    record.start_seconds = round(max(usage.started_at - started, 0), 3)
    record.predict_seconds, record.peak_megabytes = (
        round(usage.predict_seconds, 3),
        round(usage.peak_megabytes),
    )


def _explained(failure: Failed, folder: Path) -> str:
    if not failure.details:
        return failure.cause
    details = folder / ERRORS / f"{file_name(failure.key)}.txt"
    write_text(details, failure.details)
    return f"{failure.cause} (traceback in {details})"


def _title(job: Job, plan: Plan) -> str:
    experiment = plan.experiment
    details = (
        (job.backend, str(job.backend)),
        (len(experiment.device) > 1, job.device),
        (len(experiment.seed) > 1, f"seed {job.seed}"),
        (len(plan.folds) > 1, f"fold {job.fold_number}"),
    )
    return " · ".join([job.recipe.label, *(text for shown, text in details if shown)])
