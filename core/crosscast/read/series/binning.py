"""Leaves out the part periods of a binned dataset, and notes what new rows will need."""

from dataclasses import replace

import numpy as np
import pandas as pd

from crosscast.arrays import Flags, Floats, Ints
from crosscast.dataset import Dataset, TimeGrid
from crosscast.dataset.bins import Bins, Cadence
from crosscast.errors import UserError
from crosscast.read.cells import plural
from crosscast.read.parse.rows import Rows
from crosscast.read.series import part_periods as rules
from crosscast.read.series.last_rows import last_rows
from crosscast.read.series.timeline import Timeline


def without_part_periods(
    data: Dataset,
    rows: Rows,
    timeline: Timeline,
    positions: Ints,
    cadence: Cadence,
    earlier: Bins | None,
    aggregate: str,
    notes: list[str],
) -> tuple[Dataset, list[int]]:
    """With its `bins`. Also gives the steps at which the ends of the file cut every series."""
    observed, stamps = rows.observed(), timeline.times
    if not observed.any():
        return data, []
    times = cadence.source.steps(stamps) if cadence.source else stamps.astype("M8[ms]").view(np.int64)
    known = [~np.isnan(values) for values in rows.targets.values()]
    counted = np.column_stack([rules.count_times(positions[at], times[at], len(data.steps)) for at in known])
    own = replace(data, values=np.where(counted > 0, counted, np.nan), covariates=())
    counts = earlier.counts.append(own) if earlier else own.with_gaps()

    mean = aggregate == "mean"
    if source := cadence.source:
        usual = rules.share_of_usual(_of_possible(own, source), _of_possible(counts, source))
        least = np.column_stack([rules.least_shares(data, source, stamps, positions, at) for at in known])
    else:
        # Only a blank shows that something is missing, and in a count that is a plan.
        has_blanks = aggregate != "count" and not np.all(known)
        given = rules.count_times(positions, times, len(counted))[:, None] if has_blanks else counted
        filled = replace(own, values=own.values / np.maximum(given, 1))
        usual = rules.share_of_usual(filled, filled.with_gaps())
        least = np.full(counted.shape, rules.LEAST_WITH_HOLIDAYS)
    cut = rules.cut_steps(data.grid, stamps[observed], cadence, mean)
    partial = usual < (rules.LEAST_FOR_MEAN if mean else least)
    partial |= np.isin(data.steps, cut)[:, None] & (counted > 0)
    if not mean and (short := np.count_nonzero(((usual < rules.LEAST_AT_EDGE) & ~partial).any(axis=1))):
        notes.append(f"Kept {plural(short, 'step')} with a few rows fewer than usual, as with a holiday.")
    resent = _resent_in_part(own, partial, earlier, notes) if earlier else np.zeros(len(partial), bool)
    parts = _parts(data, partial.any(axis=1) & ~resent, notes)
    if not earlier and (partial | (counted == 0)).all():
        raise UserError(
            f"the rows cover no whole {data.grid.frequency} step. Choose a finer one.", "data.frequency"
        )

    bins = Bins(
        cadence,
        counts,
        last_rows(data, rows, timeline, positions),
        tuple(dict.fromkeys([*(earlier.parts if earlier else ()), *parts])),
    )
    covariates = tuple(
        each if each.role == "static" else replace(each, values=np.where(resent, np.nan, each.values))
        for each in data.covariates
    )
    values = np.where(partial | resent[:, None], np.nan, data.values)
    return replace(data, values=values, covariates=covariates, bins=bins), cut


def _of_possible(counts: Dataset, source: TimeGrid) -> Dataset:
    return replace(counts, values=counts.values / rules.possible_readings(counts, source))


def _resent_in_part(own: Dataset, partial: Flags, earlier: Bins, notes: list[str]) -> Flags:
    """[rows] The bins that the run has more of than the new rows, as where a rolling export starts."""
    old = earlier.counts
    places = pd.MultiIndex.from_arrays([np.array(old.series, object)[old.owners], old.steps]).get_indexer(
        pd.MultiIndex.from_arrays([np.array(own.series, object)[own.owners], own.steps])
    )
    before: Floats = np.where(places[:, None] >= 0, old.values[places], np.nan)
    steps = own.steps[~np.isnan(own.values).all(axis=1)]
    at_edge = np.isin(own.steps, [steps.min(), steps.max()])[:, None]
    resent: Flags = np.logical_or.reduce(((own.values < before) & (partial | at_edge)).T)
    if resent.any():
        notes.append(
            f"Kept the run's own value for {plural(resent.sum(), 'step')} with only some of its rows here."
        )
    return resent


def _parts(data: Dataset, partial: Flags, notes: list[str]) -> list[tuple[str, int]]:
    rows = np.flatnonzero(partial)
    if len(rows):
        time = data.grid.times(data.steps[rows].max(keepdims=True)).astype(str)[0]
        notes.append(
            f"Left out {plural(len(rows), 'step')} that the rows cover only part of (the latest: {time})."
        )
    return [
        (data.series[series], int(step))
        for series, step in zip(data.series_of(rows), data.steps[rows], strict=True)
    ]
