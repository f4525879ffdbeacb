"""`runexp update`: takes in new rows, scores the forecasts issued so far, and issues the next.

One write commits an update: that of its state. The files that users read are made from the state afterwards,
so an update that was killed is either absent or is finished by the next.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from crosscast.errors import JobError, UserError
from crosscast.evaluate.alerts import Alert, summaries
from crosscast.evaluate.monitoring import Standing
from crosscast.notes import Notes, log
from crosscast.plugins import Plugins
from crosscast.report.updates import refresh_report, standing_of, standing_sentence
from crosscast.runs.arrivals import Arrival, receive, set_aside
from crosscast.runs.delivery import deliver, output_for
from crosscast.runs.prediction import Prediction
from crosscast.runs.predictor import Data, Predictor
from crosscast.runs.publishing import FinalJob, publish_forecast
from crosscast.runs.run import Run
from crosscast.runs.scorekeeping import keep_score, labels_of
from crosscast.store.files import write_csv
from crosscast.store.forecast_table import alerts_table
from crosscast.store.layout import ALERTS, UPDATES
from crosscast.store.manifest import Manifest
from crosscast.store.retrained import finish_retraining
from crosscast.store.state import State, clear_up, take_back
from crosscast.store.track import track_table, write_track

KEPT_ENTRIES = 1_000


@dataclass(frozen=True, eq=False)
class Update:
    """What `Run.update` returns."""

    added: int
    corrected: int
    """Numbers of rows whose targets are new, or differ from those that the run held."""
    standing: Standing
    verdict: str
    alerts: pd.DataFrame
    """Those that these rows raised."""
    held_up: str | None
    """Why forecast.csv lacks series, if the leading model could not forecast them."""


def update_run(
    folder: Path,
    plugins: Plugins,
    data: Data,
    retrain: bool = False,
    out: str | Path | None = None,
    undo: bool = False,
) -> Update:
    if undo and (data is not None or retrain):
        raise UserError("an undo takes no rows and does not retrain. Undo first, and then update.")
    with _locked(folder):
        finish_retraining(folder)
        run = Run(folder, plugins)
        output = output_for(run, out, data) if out else None
        if undo:
            if not take_back(folder):
                log.warning("The latest update has been undone already, and no earlier one can be.")
            run = Run(folder, plugins)
        update, prediction = _advance(run, data)
        if retrain:
            from crosscast.runs.retraining import retrain_run

            if retrain_run(Run(folder, plugins)):
                retrained, prediction = _advance(run := Run(folder, plugins), None)
                verdict = f"The models were retrained. {run.verdict.headline}"
                update = replace(
                    update, standing=retrained.standing, verdict=verdict, held_up=retrained.held_up
                )
        if output and not len(prediction.forecast.origins):
            raise UserError(f"the rows are kept, but {out} was not written. {update.held_up}")
        if output:
            deliver(output, run, prediction)
    return update


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """A second update waits its turn."""
    Manifest.read_from(folder)  # nothing is made in a folder that is no run
    try:
        with FileLock(folder / UPDATES / "lock"):
            yield
    except OSError as error:
        cause = error.strerror or error
        raise JobError(f"cannot write to {folder}: {cause}. Nothing is lost: repeat the update.") from None


def _advance(run: Run, data: Data) -> tuple[Update, Prediction]:
    before, predictors = run.state, _predictors(run)
    leader, horizon = next(iter(predictors.values())), run.experiment.window.horizon
    state = before if before.models else _first_state(run, predictors)
    arrival = receive(run, leader, data)
    judged = (state.spikes, arrival.first_steps) if state.spikes and arrival.data.earlier_ranges else None
    inputs = leader.inputs(arrival.data, None, horizon, None, judged)
    labels = labels_of(run)
    predictions = {
        label: replace(each.issue(inputs, each.job.baseline and each is not leader), labels=labels[label])
        for label, each in predictors.items()
    }
    raised: list[Alert] = []
    if arrival.changed or not before.number or before.models != run.manifest.training:
        state = replace(
            state,
            number=before.number + 1,
            models=run.manifest.training,
            spikes=inputs.visible.spikes,
            restored=False,
        )
        state, raised = keep_score(run, state, arrival, inputs, predictions, leader.alerts(inputs))
        state = set_aside(
            run.folder, state, arrival, [each.recipe for each in predictors.values()], bool(inputs.hierarchy)
        )
        state = replace(state, log=[*state.log, _entry(arrival, state, before, len(raised))][-KEPT_ENTRIES:])
        state.write(run.folder)
        clear_up(run.folder, state, before)  # the one before serves any reader still at work, and an undo
    elif data is not None:
        log.info("The run holds these rows already.")

    run.state, run.updates, rows, notes = state, state.number, inputs.outlook.data, Notes()
    jobs = [FinalJob(predictors[label].recipe, each) for label, each in predictions.items()]
    held_up = publish_forecast(run, inputs.outlook, jobs, notes)
    write_track(run.folder, state, track_table(state.issued, labels, rows))
    write_csv(run.folder / ALERTS, alerts_table(rows.grid, state.alerts))
    if not refresh_report(run, rows, held_up):
        from crosscast.report.page import write_report

        write_report(run)
    prediction = replace(predictions[leader.job.model], alerts=raised)
    notes.extend([*prediction.forecast.notes, *summaries(raised, rows)])
    found = standing_of(run, rows.grid)
    counts, verdict = (arrival.added, arrival.corrected), standing_sentence(run, found)
    return Update(*counts, found, verdict, prediction.alerts_table(), held_up), prediction


def _predictors(run: Run) -> dict[str, Predictor]:
    """Best first."""
    if not (labels := run.followed):
        raise UserError(f"{run.folder} holds no saved model.")
    return {label: Predictor.from_run(run, label, None, None, run.recent) for label in labels}


def _first_state(run: Run, predictors: dict[str, Predictor]) -> State:
    """For a run from before there were updates: its own forecasts, made again."""
    leader = next(iter(predictors.values()))
    inputs = leader.inputs(leader.data, None, leader.recipe.horizon, None)
    issued = {label: each.issue(inputs).issued for label, each in predictors.items()}
    return State(issued=issued, alerts=leader.alerts(inputs))


def _entry(arrival: Arrival, state: State, before: State, alerts: int) -> dict[str, Any]:
    return {
        "at": datetime.now().astimezone().isoformat(timespec="seconds"),
        "step": arrival.data.last_step,
        "added": arrival.added,
        "corrected": arrival.corrected,
        "alerts": alerts,
        "retrained": before.models not in ("", state.models),
        "digest": arrival.digest,
    }
