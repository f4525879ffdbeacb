"""One run, from its experiment to its finished folder."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from crosscast.execute.resources import Resources
from crosscast.experiment.loading import ExperimentSource
from crosscast.experiment.schema import Experiment
from crosscast.notes import Notes, log
from crosscast.plugins import Plugins

if TYPE_CHECKING:
    import pandas as pd

    from crosscast.dataset import Dataset
    from crosscast.evaluate.plan import Plan
    from crosscast.read import Reading
    from crosscast.report import Section
    from crosscast.runs.collecting import RunWatcher
    from crosscast.runs.run import Run


def run_experiment(
    source: ExperimentSource,
    plugins: Plugins,
    frame: pd.DataFrame | None = None,
    out: Path | None = None,
    resume: bool = False,
    watcher: RunWatcher | None = None,
    report: Sequence[Section] | None = (),
) -> Run:
    """`report` holds sections to add to the report, or is None for no report."""
    experiment, notes = source.experiment, Notes()
    with source.locating():
        resources = Resources.start(experiment, plugins, notes)
        with resources.executor as executor:
            # Imported only now, so that the workers import their frameworks at the same time.
            from crosscast.runs.recording import Provenance, record_run
            from crosscast.store.folder import check_destination, claim

            out = check_destination(out, source.name, resume)
            plan, reading = read_and_plan(experiment, plugins, frame, resources, notes)
            with claim(out, source.name, resume) as folder:
                read = Provenance(
                    source.name, reading.summary, reading.notes, reading.specification.as_json()
                )
                run = record_run(plan, folder, read, notes, executor, plugins, watcher, report)
    plugins.notify("run_finished", run=run)
    return run


def read_and_plan(
    experiment: Experiment, plugins: Plugins, frame: pd.DataFrame | None, resources: Resources, notes: Notes
) -> tuple[Plan, Reading]:
    """The reading holds the plan's dataset, so that the one without a horizon is freed."""
    from crosscast.read import read_dataset

    reading = read_dataset(experiment.data, plugins, frame)
    log.info("%s", " ".join([reading.summary, *reading.notes]))
    experiment = experiment.model_copy(update={"data": reading.settings})
    plan = plan_for(experiment, reading.dataset, plugins, resources, notes)
    return plan, replace(reading, dataset=plan.data.raw)


def plan_for(
    experiment: Experiment, data: Dataset, plugins: Plugins, resources: Resources, notes: Notes
) -> Plan:
    from crosscast.evaluate.hierarchies import note_totals_among, with_aggregates
    from crosscast.evaluate.plan import make_plan, outlook_of, screened
    from crosscast.features.plans import as_planned, with_usual_values

    horizon, by, filled = experiment.window.horizon, experiment.split.by, list[str]()
    outlook = outlook_of(data, horizon, by)
    data = with_usual_values(outlook, horizon, experiment.data, data, filled)
    notes.extend(filled)
    if experiment.hierarchy:
        note_totals_among(data, notes)
    plan = make_plan(
        experiment, screened(with_aggregates(data, experiment), horizon, by), plugins, resources, notes
    )
    return replace(plan, kept=as_planned(plan.kept, outlook.data))
