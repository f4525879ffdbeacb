"""An experiment's `hierarchy`: its levels, the checks on them, and the origins that reconciling needs."""

import re
from dataclasses import replace

import numpy as np

from crosscast.arrays import spread_out
from crosscast.dataset import Dataset
from crosscast.dataset.hierarchy import KEY, TOTAL, Hierarchy, Levels
from crosscast.dataset.names import describing_columns
from crosscast.errors import UserError, suggest
from crosscast.evaluate.job import Origins
from crosscast.experiment.schema import Experiment
from crosscast.notes import Notes
from crosscast.read.headings import match_name
from crosscast.split import Fold
from crosscast.windows.origins import scored_origins

FEWEST_TIMES, MOST_TIMES, MOST_VALUES = 4, 128, 1_000_000
"""Of the validation forecasts that a reconciliation is fitted on."""


def levels_of(experiment: Experiment, data: Dataset) -> Levels:
    """With each column spelt as in the data."""
    columns, levels = describing_columns(data), []
    for level in experiment.hierarchy:
        is_total = [name.casefold() for name in level] == [TOTAL] and not match_name(TOTAL, columns)
        found = {name: match_name(name, columns) for name in ([] if is_total else level)}
        if wrong := next((name for name in found if not found[name]), None):
            hint = suggest(wrong, [TOTAL, *columns])
            raise UserError(f'"{wrong}" is not a column of data.series or data.static. {hint}', KEY)
        levels.append(tuple(name for name in columns if name in found.values()))
    # A level that keeps every id apart is the bottom, which is always there.
    kept = [each for each in levels if not each or experiment.data.wide or not set(data.keys) <= set(each)]
    if levels and (not kept or len(data.series) == 1):
        raise UserError("it adds no series together. Name `total`, or a column that series share.", KEY)
    return tuple(dict.fromkeys(kept))


def with_aggregates(data: Dataset, experiment: Experiment) -> Dataset:
    if not (levels := levels_of(experiment, data)):
        return data
    if data.skips_steps:
        raise UserError("series cannot be added up while `gaps: ignore` skips steps. Remove that.", KEY)
    if (experiment.split.by == "series" or not data.grid.seconds) and np.ptp(data.last_steps):
        fix = "Remove `split.by: series`." if data.grid.seconds else "Give the rows dates."
        raise UserError(f"these series are forecast from different ends, and cannot be added up. {fix}", KEY)
    return Hierarchy(data, levels, experiment.window.horizon).summed()


def hierarchy_of(experiment: Experiment, data: Dataset) -> Hierarchy | None:
    """None unless the data holds its aggregates."""
    return Hierarchy(data, levels_of(experiment, data), experiment.window.horizon) if data.members else None


def note_totals_among(data: Dataset, notes: Notes) -> None:
    """Rows that are sums already would be counted twice."""
    sums = np.add.reduceat(np.nan_to_num(data.values[:, 0]), data.starts)
    for column, keys in (data.keys or {"series": data.series}).items():
        names, groups = np.unique(keys, return_inverse=True)
        largest = str(names[np.bincount(groups, sums).argmax()])
        if len(names) > 2 and re.search(r"total|\ball\b", largest, re.IGNORECASE):
            notes.add(
                f'The largest {column} is "{largest}". If that is a sum of the others, the aggregates count '
                "them twice: name it in data.leave_out."
            )


def aligned(origins: Origins, fold: Fold, learning: Fold, hierarchy: Hierarchy, horizon: int) -> Origins:
    """With every member of an aggregate forecast from the same times as it."""
    data = hierarchy.data
    cut = (data.starts < fold.test_start) & (fold.test_start < fold.test_stop)
    if len(np.unique(data.steps[fold.test_start[cut]])) > 1:
        raise UserError("the series' tests must start at one time. Remove `split.by: series`.", KEY)
    held_out = scored_origins(data, learning.validation, horizon)
    most = np.clip(MOST_VALUES // (len(data.series) * horizon * len(data.targets)), FEWEST_TIMES, MOST_TIMES)
    times = spread_out(np.unique(data.steps[held_out]), most)
    shared = held_out[np.isin(data.steps[held_out], times)]
    return replace(
        origins,
        test=hierarchy.with_members(origins.test),
        validation=np.union1d(origins.validation, shared),
        aligned=shared,
    )
