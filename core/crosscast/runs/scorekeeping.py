"""An update's record: the forecasts issued, their scores against what has arrived, and the alerts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from crosscast.arrays import Flags
from crosscast.dataset import Dataset
from crosscast.dataset.dataset import FEWEST_REMEMBERED
from crosscast.dataset.ends import Outlook
from crosscast.evaluate.alerts import Alert
from crosscast.evaluate.hierarchies import with_aggregates
from crosscast.evaluate.monitoring import Record, stuck_alerts, surprises
from crosscast.runs.arrivals import Arrival
from crosscast.runs.prediction import Prediction
from crosscast.runs.predictor import Inputs
from crosscast.store.saved_run import SavedRun
from crosscast.store.state import State
from crosscast.store.track import Labels, rescore_batch, write_batch

BATCH_VALUES = 100_000
"""Forecasts whose horizon has passed are set aside once they are so many."""
OLDEST_ORIGIN = FEWEST_REMEMBERED // 2
KEPT_ALERTS = 10_000


def keep_score(
    run: SavedRun,
    state: State,
    arrival: Arrival,
    inputs: Inputs,
    predictions: Mapping[str, Prediction],
    alerts: Sequence[Alert],
) -> tuple[State, list[Alert]]:
    """The new state, and the alerts that it adds. `alerts` are those of the leading model's forecast."""
    data, new = inputs.outlook.data, _new_rows(arrival, inputs)
    issued = state.issued | {
        label: state.issued[label].then(each.issued) if label in state.issued else each.issued
        for label, each in predictions.items()
    }
    forecasts = {label: issued[label].within(data) for label in predictions}
    after = state.settled[-1]["step"] if state.settled else np.iinfo(np.int64).min
    records = {
        label: state.records.get(label, Record.empty()).then(Record.of(data, each, run.metric), after)
        for label, each in forecasts.items()
    }
    # A stuck series is reported once, from when it began, and not at each origin.
    found = [each for each in alerts if each.kind != "stuck"]
    found += [*stuck_alerts(data, new), *surprises(data, next(iter(forecasts.values())), new)]
    earlier = {each[:3]: each for each in _still_true(state.alerts, data, new)}
    raised = [each for each in found if each[:3] not in earlier]
    kept = list((earlier | {each[:3]: each for each in found}).values())[-max(KEPT_ALERTS, len(found)) :]
    state = _rescored(run, replace(state, issued=issued, records=records, alerts=kept), arrival)
    return _settled(run, state, data), raised


def _new_rows(arrival: Arrival, inputs: Inputs) -> Flags:
    """The touched rows among those that are forecast from, and their aggregates'."""
    data, rows = inputs.outlook.data, np.flatnonzero(arrival.touched)
    series, new = arrival.data.series_of(rows), np.zeros(len(data.steps), bool)
    for each in [series, *(inputs.hierarchy.groups[:, series] if inputs.hierarchy else ())]:
        new[data.find(each, arrival.data.steps[rows])] = True
    return new


def _still_true(alerts: list[Alert], data: Dataset, new: Flags) -> list[Alert]:
    """A corrected value is judged afresh."""
    rows = data.find(
        data.places([each.series for each in alerts]), np.array([each.step for each in alerts], int)
    )
    return [each for each, row in zip(alerts, rows, strict=True) if row < 0 or not new[row]]


def _rescored(run: SavedRun, state: State, arrival: Arrival) -> State:
    """With the batches that a late or corrected value falls in written again."""
    steps = arrival.data.steps[arrival.touched]
    late = [each for each in state.settled if ((each["first"] <= steps) & (steps <= each["step"])).any()]
    if not late:
        return state
    experiment, data = run.experiment, arrival.data
    if data.earlier_ranges:
        data = run.history_so_far.append(data, experiment.data.gaps == "ignore")
    horizon, by = experiment.window.horizon, experiment.split.by
    data = Outlook.of(with_aggregates(data, experiment), horizon, by).data
    rows = {each["file"]: rescore_batch(run.folder, each["file"], labels_of(run), data) for each in late}
    return replace(
        state, settled=[each | {"rows": rows.get(each["file"], each["rows"])} for each in state.settled]
    )


def _settled(run: SavedRun, state: State, data: Dataset) -> State:
    """With the forecasts that are over set aside: once they are many, or before their rows are."""
    horizon, last = run.experiment.window.horizon, data.last_step
    over = {label: each.forecast.origins + horizon <= last for label, each in state.issued.items()}
    batch = {label: each.take(over[label]) for label, each in state.issued.items()}
    origins = np.concatenate([each.forecast.origins for each in batch.values()])
    if not len(origins) or (
        len(origins) * horizon * len(data.targets) < BATCH_VALUES and last - origins.min() < OLDEST_ORIGIN
    ):
        return state
    name = f"track-{state.number}"
    rows = write_batch(run.folder, name, batch, labels_of(run), data)
    entry = {
        "file": name,
        "first": int(origins.min()) + 1,
        "step": int(origins.max()) + horizon,
        "rows": rows,
    }
    issued = {label: each.take(~over[label]) for label, each in state.issued.items()}
    return replace(state, issued=issued, settled=[*state.settled, entry])


def labels_of(run: SavedRun) -> Labels:
    """Of each model's first saved job, which is the one that updates use."""
    return {job.model: job.labels for job in reversed(run.manifest.jobs) if job.saved}
