"""Fills a claimed folder: what the run is, then its jobs' results, and last the mark that it is complete."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import Any

from crosscast.errors import JobError, UserError, some
from crosscast.experiment.schema import Experiment
from crosscast.experiment.yaml_text import Document, dump
from crosscast.jobs.executor import Executor
from crosscast.jobs.plan import Plan
from crosscast.notes import log
from crosscast.plugins import Plugins
from crosscast.read import future_table
from crosscast.report import Section
from crosscast.report.page import write_report
from crosscast.runs.conductor import Conductor, Watcher
from crosscast.runs.files import reading, write_csv, write_text
from crosscast.runs.manifest import FILE, Manifest, versions
from crosscast.runs.results import Results
from crosscast.runs.run import Run
from crosscast.runs.stored_data import fingerprint, write_data


def record_run(
    plan: Plan,
    folder: Path,
    name: str,
    summary: str,
    repairs: list[str],
    notes: list[str],
    executor: Executor,
    plugins: Plugins,
    watcher: Watcher | None,
    report: Sequence[Section] | None,
) -> Run:
    manifest = Manifest(
        name=name,
        created=datetime.now().astimezone().isoformat(timespec="seconds"),
        versions=versions(plan.experiment.backend or []),
        data_hash=fingerprint(plan.data),
        read=summary,
        repairs=repairs,
        metrics={metric: each.better for metric, each in plan.metrics.items()},
    )
    settings = plan.experiment.model_dump(mode="json")
    if (folder / FILE).exists() and _check_resumable(folder, manifest, settings).succeeded:
        return Run(folder, plugins)
    try:
        manifest.write(folder)
        write_text(folder / "experiment.yaml", dump(settings))
        write_data(folder, plan.data, plan.folds)
        plugins.notify("run_started", experiment=plan.experiment)
        with ExitStack() as files:
            results = Results(plan, folder, files)
            manifest.jobs = Conductor(plan, folder, results, plugins, watcher).run(executor)
            results.write()
        if all(job.error for job in manifest.jobs):
            raise JobError(f"every job failed, the first because {manifest.jobs[0].error}")
        _ask_for_the_future(plan, folder)
        manifest.devices = sorted({job.device for job in manifest.jobs if not job.error})
        manifest.agreement, manifest.notes, manifest.complete = results.agreement(), notes, True
        run = Run(folder, plugins, manifest)
        run.experiment = Experiment.model_validate(settings)  # spares the report parsing it back
        if report is not None:
            _report(run, report)
        manifest.write(folder)
    except OSError as error:
        cause = error.strerror or error
        raise JobError(
            f"cannot write to {folder}: {cause}. Finished jobs are kept; go on with --resume."
        ) from None
    return run


def _report(run: Run, sections: Sequence[Section]) -> None:
    """A fault in drawing must not leave the scores and models of a finished training out of reach."""
    try:
        write_report(run, sections)
    except OSError:
        raise
    except Exception as error:
        log.error("The results are saved, but report.html could not be made: %r", error)


def _check_resumable(folder: Path, manifest: Manifest, settings: dict[str, Any]) -> Manifest:
    earlier, file = Manifest.read_from(folder), folder / "experiment.yaml"
    if file.exists():
        with reading(file):
            before = Document(file.read_text(encoding="utf-8"), str(file)).value
        # The data is compared by value, and where the jobs run does not change their results.
        changed = [
            key for key in _differences(before, settings, "") if not key.startswith(("data.", "executor"))
        ]
        if changed:
            raise UserError(f"cannot resume {folder}: {some(changed)} changed since that run began.")
    if earlier.data_hash != manifest.data_hash:
        raise UserError(f"cannot resume {folder}: the data has changed since that run began.")
    return earlier


def _differences(before: Any, now: Any, key: str) -> Iterator[str]:
    if isinstance(before, dict) and isinstance(now, dict):
        for name in before | now:
            yield from _differences(before.get(name), now.get(name), f"{key}.{name}".lstrip("."))
    elif key == "model" and isinstance(before, list) and len(before) == len(now):
        for old, new in zip(before, now, strict=True):
            yield from _differences(old, new, f"model.{new['label'] or new['name']}")
    elif before != now:
        yield key


def _ask_for_the_future(plan: Plan, folder: Path) -> None:
    """Where `future` covariates are not known over the horizon, say so and write the table to fill in."""
    series = len(plan.data.series)
    held_up = [job for job in plan.jobs if len(job.origins.get("future", range(series))) < series]
    if held_up:
        needed = list(dict.fromkeys(name for job in held_up for name in job.recipe.future_covariates))
        horizon, file = plan.experiment.window.horizon, folder / "future.csv"
        if not file.exists():  # before a --resume, it may have been filled in
            write_csv(file, future_table(plan.data, plan.experiment.data, horizon, needed))
        lacking = series - min(len(job.origins["future"]) for job in held_up)
        log.warning(
            "No forecast from %s%s: it needs %s for the next %d steps. "
            "Fill in %s, then run: runexp predict %s --model %s --data %s",
            some(dict.fromkeys(job.recipe.label for job in held_up)),
            "" if lacking == series else f" for {lacking:,} of {series:,} series",
            some(needed, 6),
            horizon,
            file.name,
            shlex.quote(str(folder)),
            shlex.quote(held_up[0].recipe.label),
            shlex.quote(str(file)),
        )
