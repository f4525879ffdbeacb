"""`runexp update --retrain`: the run's experiment again, on all the rows that it has gathered."""

from crosscast.errors import JobError
from crosscast.execute.resources import Resources
from crosscast.notes import Notes, log
from crosscast.runs.driver import plan_for
from crosscast.runs.recording import Provenance, record_run
from crosscast.runs.run import Run
from crosscast.store.layout import UNFINISHED
from crosscast.store.retrained import TRAINING, commit_retraining


def retrain_run(run: Run) -> bool:
    """Whether there was anything new to learn from. The old models stay until the new ones are complete."""
    if not run.has_unlearnt_rows:
        log.info("The models have learnt from every row already.")
        return False
    data, folder, notes = run.history_so_far, run.folder / TRAINING, Notes()
    last = data.grid.times(data.last_steps.max(keepdims=True)).astype(str)[0]
    summary = f"Retrained on the run's own rows and its updates: {len(data.series):,} series, up to {last}."
    resources = Resources.start(run.experiment, run.plugins, notes)
    with resources.executor as executor:
        plan = plan_for(run.experiment, data, run.plugins, resources, notes)
        (folder / UNFINISHED).mkdir(parents=True)
        source = Provenance(run.manifest.name, summary, run.manifest.repairs, run.specification, run.folder)
        report = () if (run.folder / "report.html").exists() else None
        trained = record_run(plan, folder, source, notes, executor, run.plugins, None, report)
    if failed := next((job for job in trained.manifest.jobs if job.error), None):
        problem = f"{failed.model} could not be retrained: {failed.error}"
        raise JobError(f"{problem} The new rows are kept, and the run keeps its models.")
    commit_retraining(run.folder)
    run.plugins.notify("run_finished", run=Run(run.folder, run.plugins))
    return True
