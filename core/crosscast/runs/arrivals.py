"""An update's rows: what they change in the run's data, and how that is kept."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from crosscast.arrays import Flags, Ints
from crosscast.dataset import Dataset
from crosscast.dataset.dataset import FEWEST_REMEMBERED, rule_memory
from crosscast.dataset.ends import Outlook
from crosscast.dataset.names import columns_of
from crosscast.dataset.recent import cut
from crosscast.errors import UserError, some
from crosscast.evaluate.hierarchies import levels_of
from crosscast.features.outliers import BLOCK
from crosscast.features.plans import as_planned
from crosscast.models.recipe import Recipe
from crosscast.notes import log
from crosscast.runs.predictor import Data, Predictor
from crosscast.store.saved_run import SavedRun
from crosscast.store.state import State, write_rows
from crosscast.store.stored_data import fingerprint

if TYPE_CHECKING:
    from crosscast.read import Reading

TELLING_VALUES = 20
"""So many values in the same order as in an earlier update are no coincidence."""


class Arrival(NamedTuple):
    data: Dataset
    """The run's rows with the new ones laid over them."""
    kept: Dataset
    """The same, without the usual values that complete its plan."""
    touched: Flags
    """[rows] Those whose targets are new or corrected."""
    corrected: int
    changed: bool
    """Whether anything is new, if only a plan."""
    whole: bool
    """Whether `data` goes back to the start, though the run had set its earlier rows aside."""
    digest: str
    """Of the values, where they have no times."""

    @property
    def added(self) -> int:
        return int(self.touched.sum()) - self.corrected

    @property
    def first_steps(self) -> Ints:
        """For each series, that of its first touched row, or else of its last observation."""
        rows, touched = self.data.observed[1] - 1, np.flatnonzero(self.touched)
        np.minimum.at(rows, self.data.series_of(touched), touched)
        return self.data.steps[rows]


def receive(run: SavedRun, predictor: Predictor, data: Data) -> Arrival:
    horizon, given, whole, timed = predictor.recipe.horizon, predictor.data, False, True
    if data is not None:
        reading = _read_over_recent(run, predictor, data)
        if whole := reading is None:
            predictor = replace(predictor, data=run.history_so_far)
        reading = reading or predictor.read(data, run.plugins)
        log.info("%s", " ".join([reading.summary.partition(". With")[0] + ".", *reading.notes]))
        given, timed = reading.dataset, bool(reading.settings.time)
    known, given = predictor.data, Outlook.of(given, horizon, run.experiment.split.by).data
    merged = predictor.with_plan(given, horizon)
    kept = as_planned(merged, given)
    _refuse_regrouping(run, known, merged)
    places = known.places(merged.series)
    if (places < 0).any():
        log.warning("New series: %s.", some(np.array(merged.series)[places < 0]))
    rows = known.find(places[merged.owners], merged.steps)
    old = np.where(rows[:, None] >= 0, known.values[rows], np.nan)
    differs = ~np.isnan(merged.values) & (merged.values != old)
    touched, digest = differs.any(axis=1), ""
    if not timed and touched.any():
        digest = hashlib.sha256(merged.values[touched].tobytes()).hexdigest()[:16]
        earlier = [each["digest"] for each in run.state.log if each["digest"]]
        if digest in (earlier if differs.sum() >= TELLING_VALUES else earlier[-1:]):
            log.warning(
                "These rows have no times and equal an earlier update's, so they count as sent twice."
            )
            return receive(run, predictor, None)
    changed = bool(touched.any()) or (data is not None and _state_of(kept) != _state_of(known))
    corrected = int((differs & ~np.isnan(old)).any(axis=1).sum())
    return Arrival(merged, kept, touched, corrected, changed, whole, digest)


def _refuse_regrouping(run: SavedRun, known: Dataset, data: Dataset) -> None:
    """Earlier forecasts would be scored against aggregates of other members."""
    names = [name for level in levels_of(run.experiment, data) for name in level]
    before, after = (columns_of(each, names) for each in (known, data))
    for name in before:
        for series, old, new in zip(known.series, before[name], after[name], strict=False):
            if old != new:
                problem = (
                    f'the {name} of "{series}" changes from {old} to {new}, and the hierarchy rests on it.'
                )
                raise UserError(f"{problem} Correct it, or run the experiment anew on the regrouped history.")


def _read_over_recent(run: SavedRun, predictor: Predictor, data: Data) -> Reading | None:
    """None if the new rows reach back to those that were set aside."""
    recent = predictor.data
    if not recent.earlier_ranges:
        return predictor.read(data, run.plugins)
    with suppress(UserError):  # an old correction looks like a mistyped date beside the latest rows alone
        reading = predictor.read(data, run.plugins)
        merged = reading.dataset
        starts = merged.steps[merged.starts[merged.places(recent.series)]]
        # Rows without times may be the whole history again, which only that can show.
        placed = reading.settings.time or reading.rows < FEWEST_REMEMBERED
        if placed and (starts >= recent.steps[recent.starts]).all():
            return reading
    return None


def _state_of(data: Dataset) -> tuple[str, ...]:
    """Blank rows at a series' end say nothing. The rows within a step that is still open do."""
    columns = [*data.values.T, *(each.values for each in data.covariates if each.role != "static")]
    rows = np.flatnonzero(~np.logical_and.reduce([np.isnan(each) for each in columns]))
    stops = rows[np.searchsorted(rows, data.stops) - 1] + 1
    trimmed = data.slices(np.arange(len(stops)), data.starts, stops)
    if not data.bins:
        return (fingerprint(trimmed),)
    last = data.bins.last_rows
    return fingerprint(trimmed), str(
        sorted(zip(last.steps.tolist(), map(str, last.values.tolist()), strict=True))
    )


def recent_rows(data: Dataset, recipes: Sequence[Recipe], hierarchy: bool) -> tuple[Dataset | None, Dataset]:
    """The rows to set aside, and those that these models need. An aggregate needs all its members' rows."""
    if hierarchy:
        return None, data
    models = [each for recipe in recipes for each in recipe.tree()]
    lags = max((lag.steps * lag.cycles for each in models for lag in each.features.lags), default=0)
    lookback = max(each.lookback for each in models if not each.members)
    reach = lookback + lags
    contexts = [own for each in models if isinstance(own := each.options.get("context"), int)]
    return cut(data, max(rule_memory(data.grid), reach + BLOCK, *contexts), BLOCK)


def set_aside(
    folder: Path, state: State, arrival: Arrival, recipes: Sequence[Recipe], hierarchy: bool
) -> State:
    """The state with the arrival's data, of which the older rows go to a file of their own."""
    earlier, recent = recent_rows(arrival.kept, recipes, hierarchy)
    files = [] if arrival.whole else list(state.earlier)
    if earlier:
        files.append(f"rows-{state.number}")
        write_rows(folder, files[-1], earlier)
    return replace(state, recent=recent, earlier=files)
