"""Bins across a run and its new rows: the part periods, and the rows that a later file may complete."""

from dataclasses import replace

import numpy as np
import pandas as pd

from crosscast.arrays import Ints
from crosscast.dataset import Covariate, Dataset, TimeGrid
from crosscast.dataset.bins import Bins, Cadence
from crosscast.dataset.grid import Stamps
from crosscast.read.cells import plural
from crosscast.read.parse.rows import Rows
from crosscast.read.series.part_periods import LEAST_AT_EDGE, coverage, cut_steps, share_of_usual
from crosscast.read.series.timeline import Timeline


def with_last_rows(rows: Rows, timeline: Timeline, bins: Bins) -> tuple[Rows, Timeline]:
    """New rows with those of the run's last bins, where they carry on from these and do not replace them."""
    assert timeline.stamps is not None and timeline.codes is not None
    old, cadence, observed = bins.last_rows, bins.cadence, rows.observed()
    if not observed.any():
        return rows, timeline
    ticks = timeline.stamps.view(np.int64)[timeline.codes[observed]]
    # Between events, nothing but the length of the pause shows that no rows were lost.
    if not cadence.source and ticks.min() - old.steps.max() > (cadence.lead or 0) + (cadence.lag or 0):
        return rows, timeline
    numbers = {name: number for number, name in enumerate(dict.fromkeys([*rows.names, *old.series]))}
    series = np.array([numbers[name] for name in old.series])[old.owners]
    spans = pd.Series(ticks).groupby(rows.series[observed]).agg(["min", "max"]).reindex(series).to_numpy().T
    steps = timeline.grid.steps(old.steps.view("M8[us]"))
    keep = (steps >= min(timeline.steps[observed].min(), steps.max())) & ~(
        (spans[0] <= old.steps) & (old.steps <= spans[1])
    )

    def earlier(name: str) -> np.ndarray:
        each = old.covariate(name)
        values = each.coded_as(rows.categories.get(name))
        return values[old.owners[keep] if each.role == "static" else keep]

    keys = dict(zip(old.series, zip(*old.keys.values(), strict=True), strict=False))
    rows = replace(
        rows,
        names=list(numbers),
        keys=rows.keys + [keys.get(name, ()) for name in list(numbers)[len(rows.names) :]],
        series=np.concatenate([rows.series, series[keep]]),
        targets={
            name: np.concatenate([rows.targets[name], each[keep]])
            for name, each in zip(old.targets, old.values.T, strict=True)
        },
        covariates={
            name: np.concatenate([values, earlier(name)]) for name, values in rows.covariates.items()
        },
    )
    return rows, Timeline(
        timeline.grid,
        np.concatenate([timeline.steps, steps[keep]]),
        np.concatenate([timeline.codes, len(timeline.stamps) + np.arange(keep.sum())]),
        np.concatenate([timeline.stamps, old.steps[keep].view("M8[us]")]),
    )


def without_part_periods(
    data: Dataset,
    rows: Rows,
    timeline: Timeline,
    positions: Ints,
    cadence: Cadence,
    earlier: Bins | None,
    notes: list[str],
) -> tuple[Dataset, list[int]]:
    """With its `bins`. Also gives the steps at which the ends of the file cut every series."""
    assert timeline.stamps is not None and timeline.codes is not None
    observed = rows.observed()
    if not observed.any():
        return data, []
    stamps = timeline.stamps[timeline.codes]
    cut = cut_steps(data.grid, stamps[observed], cadence)
    partial, known = np.isin(data.steps, cut)[:, None] & ~np.isnan(data.values), None
    if cadence.source:
        shares, least = coverage(data, rows, stamps, positions, cadence.source)
        known = replace(data, values=shares, covariates=())
        known = ((earlier and earlier.coverage) or known).append(known)  # which also restores ignored gaps
        shares = share_of_usual(shares, data, known)
        partial |= shares < least
        if short := np.count_nonzero(((shares < LEAST_AT_EDGE) & ~partial).any(axis=1)):
            notes.append(f"Kept {plural(short, 'step')} with a few rows fewer than usual, as with a holiday.")
    left_out = np.flatnonzero(partial.any(axis=1))
    parts = [
        (data.series[series], int(step))
        for series, step in zip(data.series_of(left_out), data.steps[left_out], strict=True)
    ]
    if parts:
        time = data.grid.times(data.steps[left_out].max(keepdims=True)).astype(str)[0]
        notes.append(
            f"Left out {plural(len(parts), 'step')} that the rows cover only part of (the latest: {time})."
        )
    last_rows = _last_rows(data, rows, stamps, positions)
    bins = Bins(
        cadence, known, last_rows, tuple(dict.fromkeys([*(earlier.parts if earlier else ()), *parts]))
    )
    # Where the run has the whole bin, its covariates stand too.
    resent = partial.any(axis=1) & (data.steps < _last_step(earlier, data.grid) if earlier else False)
    covariates = tuple(
        each if each.role == "static" else replace(each, values=np.where(resent, np.nan, each.values))
        for each in data.covariates
    )
    return replace(data, values=np.where(partial, np.nan, data.values), covariates=covariates, bins=bins), cut


def _last_step(bins: Bins, grid: TimeGrid) -> int:
    return int(grid.steps(bins.last_rows.steps.max(keepdims=True).view("M8[us]"))[0])


def _last_rows(data: Dataset, rows: Rows, stamps: Stamps, positions: Ints) -> Dataset:
    is_last = np.zeros(len(data.steps), bool)
    is_last[data.observed[1][data.observed[1] > data.starts] - 1] = True
    kept = np.flatnonzero(is_last[positions] & rows.observed())
    kept = kept[np.argsort(positions[kept], kind="stable")]
    return replace(
        data,
        grid=TimeGrid("row"),
        offsets=np.searchsorted(positions[kept], data.offsets),
        steps=stamps[kept].view(np.int64),
        values=np.column_stack([values[kept] for values in rows.targets.values()]),
        covariates=tuple(
            each
            if each.role == "static"
            else Covariate(
                each.name, each.role, rows.covariates[each.name][kept], rows.categories.get(each.name)
            )
            for each in data.covariates
        ),
    )
