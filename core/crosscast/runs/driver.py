"""One run, from its experiment to its finished folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from crosscast.experiment.loading import Source
from crosscast.jobs.resources import Resources
from crosscast.notes import collecting_notes, log
from crosscast.plugins import Plugins

if TYPE_CHECKING:
    import pandas as pd

    from crosscast.report import Section
    from crosscast.runs.conductor import Watcher
    from crosscast.runs.run import Run


def run_experiment(
    source: Source,
    plugins: Plugins,
    frame: "pd.DataFrame | None" = None,
    out: Path | None = None,
    resume: bool = False,
    watcher: "Watcher | None" = None,
    report: "Sequence[Section] | None" = (),
) -> "Run":
    """`report` holds sections to add to the report, or is None for no report."""
    experiment = source.experiment
    with source.locating(), collecting_notes() as notes:
        resources = Resources.start(experiment, plugins)
        with resources.executor as executor:
            # Imported only now, so that the workers import their frameworks at the same time.
            from crosscast.jobs.plan import make_plan
            from crosscast.read import read_dataset
            from crosscast.runs.folder import check_destination, claim
            from crosscast.runs.recording import record_run

            out = check_destination(out, source.name, resume)
            reading = read_dataset(experiment.data, plugins, frame)
            log.info("%s", " ".join([reading.summary, *reading.notes]))
            experiment = experiment.model_copy(update={"data": reading.settings})
            plan = make_plan(experiment, reading.dataset, plugins, resources)
            described = source.name, reading.summary, list(reading.notes)
            del reading  # the plan holds its own, longer copy of the data
            with claim(out, source.name, resume) as folder:
                run = record_run(plan, folder, *described, notes, executor, plugins, watcher, report)
    plugins.notify("run_finished", run=run)
    return run
