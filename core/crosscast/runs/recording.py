"""Fills a claimed folder: what the run is, then its jobs' results, and last the mark that it is complete."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from crosscast.errors import JobError, UserError, some
from crosscast.evaluate.alerts import Alert, forecast_alerts, range_alerts, summaries
from crosscast.evaluate.plan import Plan
from crosscast.execute.executor import Executor
from crosscast.experiment.schema import Experiment
from crosscast.experiment.yaml_text import Document, dump
from crosscast.models.recipe import Recipe
from crosscast.notes import Notes, log
from crosscast.plugins import Plugins
from crosscast.report import Section
from crosscast.report.page import write_report
from crosscast.runs.arrivals import recent_rows
from crosscast.runs.collecting import RunWatcher, collect
from crosscast.runs.publishing import FinalJob, publish_forecast
from crosscast.runs.run import Run
from crosscast.store.files import reading, write_csv, write_json, write_text
from crosscast.store.forecast_table import alerts_table
from crosscast.store.layout import ALERTS
from crosscast.store.manifest import FILE, FORMAT_VERSION, Manifest, versions
from crosscast.store.state import State
from crosscast.store.stored_data import SPECIFICATION, fingerprint, write_data


class Provenance(NamedTuple):
    name: str
    summary: str
    repairs: list[str]
    specification: dict[str, Any] | None
    home: Path | None = None
    """Where the run will lie, if it is trained in another folder."""


def record_run(
    plan: Plan,
    folder: Path,
    source: Provenance,
    notes: Notes,
    executor: Executor,
    plugins: Plugins,
    watcher: RunWatcher | None,
    report: Sequence[Section] | None,
) -> Run:
    manifest = Manifest(
        name=source.name,
        created=datetime.now().astimezone().isoformat(timespec="seconds"),
        versions=versions(plan.experiment.backend or []),
        data_hash=fingerprint(plan.data.raw),
        read=source.summary,
        repairs=source.repairs,
        metrics={metric: each.better for metric, each in plan.metrics.items()},
        point=plan.jobs[0].recipe.point,
    )
    settings = plan.experiment.model_dump(mode="json")
    if is_finished(folder, plan):
        return Run(folder, plugins)
    try:
        manifest.write(folder)
        write_text(folder / "experiment.yaml", dump(settings))
        write_data(folder, plan.kept, plan.folds)
        if source.specification:
            write_json(folder / SPECIFICATION, source.specification)
        plugins.notify("run_started", experiment=plan.experiment)
        collected = collect(plan, folder, executor, plugins, notes, watcher)
        manifest.jobs = collected.records
        if all(job.error for job in manifest.jobs):
            raise JobError(f"every job failed, the first because {manifest.jobs[0].error}")
        alerts = _raise_alerts(plan, folder, [each.recipe for each in collected.saved], notes)
        manifest.devices = sorted({job.device for job in manifest.jobs if not job.error})
        manifest.agreement, manifest.complete = collected.agreement, True
        run = Run(folder, plugins, manifest)
        run.experiment = Experiment.model_validate(settings)  # spares the report parsing it back
        manifest.held_up = publish_forecast(run, plan.outlook, collected.saved, notes, source.home)
        if collected.saved:
            _first_state(run, plan, collected.saved, alerts).write(folder)
        manifest.notes = list(notes)
        if report is not None:
            _report(run, report)
        manifest.write(folder)
    except OSError as error:
        cause = error.strerror or error
        raise JobError(
            f"cannot write to {folder}: {cause}. Finished jobs are kept; go on with --resume."
        ) from None
    return run


def _first_state(run: Run, plan: Plan, jobs: list[FinalJob], alerts: list[Alert]) -> State:
    """What the first update starts from, so that it need not read a long history whole."""
    first = {each.recipe.label: each for each in reversed(jobs)}
    followed = [first[label] for label in run.followed]
    earlier, recent = recent_rows(plan.kept, [each.recipe for each in followed], bool(plan.hierarchy))
    issued = {each.recipe.label: each.prediction.issued for each in followed}
    return State(
        0,
        run.manifest.training,
        recent if earlier else None,
        spikes=plan.data.spikes,
        issued=issued,
        alerts=alerts,
    )


def _report(run: Run, sections: Sequence[Section]) -> None:
    """A fault in drawing must not leave the scores and models of a finished training out of reach."""
    try:
        write_report(run, sections)
    except OSError:
        raise
    except Exception as error:
        log.error("The results are saved, but report.html could not be made: %r", error)


def is_finished(folder: Path, plan: Plan) -> bool:
    """Whether the folder holds all of this plan's results. One that holds another plan's is refused."""
    if not (folder / FILE).exists():
        return False
    earlier, file = Manifest.read_from(folder), folder / "experiment.yaml"
    if earlier.format_version != FORMAT_VERSION:
        raise UserError(f"cannot resume {folder}: an older Crosscast began it. Choose another --out.")
    if file.exists():
        with reading(file):
            before = Document(file.read_text(encoding="utf-8"), str(file)).value
        # The data is compared by value, which says nothing of its bounds. Where jobs run changes no result.
        changed = [
            key
            for key in _differences(before, plan.experiment.model_dump(mode="json"), "")
            if key.startswith("data.bounds") or not key.startswith(("data.", "executor", "matrix"))
        ]
        if changed:
            raise UserError(f"cannot resume {folder}: {some(changed)} changed since that run began.")
    if earlier.data_hash != fingerprint(plan.data.raw):
        raise UserError(f"cannot resume {folder}: the data has changed since that run began.")
    return earlier.succeeded


def _differences(before: Any, now: Any, key: str) -> Iterator[str]:
    if isinstance(before, dict) and isinstance(now, dict):
        for name in before | now:
            yield from _differences(before.get(name), now.get(name), f"{key}.{name}".lstrip("."))
    elif key == "model" and isinstance(before, list) and len(before) == len(now):
        for old, new in zip(before, now, strict=True):
            yield from _differences(old, new, f"model.{new['label'] or new['name']}")
    elif before != now:
        yield key


def _raise_alerts(plan: Plan, folder: Path, recipes: list[Recipe], notes: Notes) -> list[Alert]:
    """For the future's forecasts, and for inputs in the test that its models had never seen the like of."""
    data, fold, horizon = plan.data.raw, plan.folds[-1], plan.experiment.window.horizon
    stops, models = data.observed[1], [each for each in recipes if not each.baseline]
    learnt = fold.train_start, stops if all(each.refit for each in models) else fold.test_start
    alerts = forecast_alerts(
        plan.data, plan.outlook, data.starts, horizon, recipes, plan.data.before(learnt[1]), learnt
    )
    alerts += range_alerts(
        plan.data.before(fold.test_start), (fold.train_start, fold.test_start), data, fold.test, models
    )
    alerts = list(dict.fromkeys(alerts))
    write_csv(folder / ALERTS, alerts_table(data.grid, alerts))
    notes.extend(summaries(alerts, data))
    return alerts
