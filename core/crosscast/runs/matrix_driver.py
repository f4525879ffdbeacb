"""A whole matrix: every combination is checked, then each is run, and last the tables are written."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from crosscast.errors import JobError
from crosscast.execute.executor import Failed, attempt_here
from crosscast.execute.resources import Resources
from crosscast.experiment.matrix import Combination
from crosscast.experiment.schema import DataSettings
from crosscast.notes import NoNotes, log
from crosscast.plugins import Plugins
from crosscast.read import Reading, read_dataset
from crosscast.report import Section
from crosscast.report.comparison_files import KINDS, render_comparison
from crosscast.runs.collecting import RunWatcher
from crosscast.runs.driver import plan_for, run_experiment
from crosscast.runs.matrix import Matrix
from crosscast.runs.recording import is_finished
from crosscast.store.folder import check_destination
from crosscast.store.matrix_folder import (
    CombinationRecord,
    MatrixRecord,
    check_matrix_destination,
    claim_matrix,
    mark_finished,
)
from crosscast.store.outputs import Output


def run_matrix(
    combinations: list[Combination],
    plugins: Plugins,
    frame: pd.DataFrame | None = None,
    out: Path | None = None,
    resume: bool = False,
    watcher: RunWatcher | None = None,
    report: Sequence[Section] | None = (),
) -> Matrix:
    """The arguments are those of `run_experiment`. Each run takes over the idle workers of the one before."""
    name = combinations[0].source.name
    out = check_matrix_destination(out, name, resume)
    finished = _check_all(combinations, plugins, frame, out)
    entries = [
        CombinationRecord(labels=each.labels, title=each.title, folder=each.name) for each in combinations
    ]
    record, count = MatrixRecord(name=name, combinations=entries), len(combinations)
    with claim_matrix(out, name, resume) as folder:
        outputs = [Output(folder / f"matrix{suffix}", kind) for suffix, kind in KINDS.items()]
        record.write(folder)
        for index, (each, entry) in enumerate(zip(combinations, entries, strict=True)):
            done = each.name in finished
            log.info("%s", f"Combination {index + 1} of {count}: {each.title}{' (finished earlier)' * done}")
            if not done:
                own = partial(_watch, watcher, index, count) if watcher else None
                run = partial(
                    run_experiment, each.source, plugins, frame, folder / each.name, True, own, report
                )
                entry.error = _error(attempt_here(each.name, run), each)
        if all(entry.error for entry in entries):
            raise JobError(f"every combination failed, the first because {entries[0].error}")
        record.complete = True
        record.write(folder)
        matrix = Matrix(folder, plugins, record)
        for output in outputs:
            with output.writing() as draft:
                draft.write_bytes(
                    render_comparison(matrix.comparison, output.path.suffix, name, matrix.failures)
                )
    if not matrix.failures:
        mark_finished(folder)
    return matrix


def _check_all(
    combinations: list[Combination], plugins: Plugins, frame: pd.DataFrame | None, out: Path | None
) -> set[str]:
    """Plans each as its run will, so that no mistake waits hours to show. Returns those that are finished."""
    log.info("%s", f"Checking the matrix's combinations: {len(combinations):,}.")
    finished = set()
    # Only the latest, since all the data sets together may not fit in memory.
    read: tuple[DataSettings, Reading] | None = None
    for each in combinations:
        with each.naming():
            experiment = each.source.experiment
            resources = Resources.start(experiment, plugins, NoNotes())
            with resources.executor:
                if read is None or read[0] != experiment.data:
                    read = experiment.data, read_dataset(experiment.data, plugins, frame)
                experiment = experiment.model_copy(update={"data": read[1].settings})
                plan = plan_for(experiment, read[1].dataset, plugins, resources, NoNotes())
            if out and (folder := out / each.name).exists():
                check_destination(folder, each.name, resume=True)
                if is_finished(folder, plan):
                    finished.add(each.name)
    return finished


def _watch(watcher: RunWatcher, index: int, count: int, title: str, job_done: float, run_done: float) -> None:
    watcher(title, job_done, (index + run_done) / count)


def _error(outcome: object, combination: Combination) -> str | None:
    if not isinstance(outcome, Failed):
        return None
    log.error("%s", f"The run with {combination.title} failed: {outcome.cause}\n{outcome.details}".rstrip())
    return outcome.cause
