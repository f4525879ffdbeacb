"""The rows of a run's last bins, which a later file may complete."""

from dataclasses import replace

import numpy as np
import pandas as pd

from crosscast.arrays import Flags, Floats, Ints
from crosscast.dataset import Covariate, Dataset, TimeGrid
from crosscast.dataset.bins import Bins
from crosscast.read.parse.rows import Rows
from crosscast.read.series.timeline import Timeline


def last_rows(data: Dataset, rows: Rows, timeline: Timeline, positions: Ints) -> Dataset:
    """`Bins.last_rows`, of the rows that went into `data` at these positions."""
    kept = np.flatnonzero(positions >= (data.observed[1] - 1)[data.series_of(positions)])
    kept = kept[np.argsort(positions[kept], kind="stable")]
    return replace(
        data,
        grid=TimeGrid("row"),
        offsets=np.searchsorted(positions[kept], data.offsets),
        steps=timeline.times[kept].view(np.int64),
        values=np.column_stack([values[kept] for values in rows.targets.values()]),
        covariates=tuple(
            Covariate(each.name, each.role, rows.covariates[each.name][kept], rows.categories.get(each.name))
            for each in data.covariates
        ),
    )


def with_last_rows(rows: Rows, timeline: Timeline, bins: Bins) -> tuple[Rows, Timeline]:
    """New rows, followed by those of the run that they carry on from and do not replace."""
    old, grid = bins.last_rows, timeline.grid
    numbers = {name: number for number, name in enumerate(dict.fromkeys([*rows.names, *old.series]))}
    series, times = np.array([numbers[name] for name in old.series])[old.owners], old.steps.view("M8[us]")
    keep = _continued(rows, timeline, bins, series)

    def joined(new: Floats, earlier: Floats) -> Floats:
        return np.concatenate([new, earlier[keep]])

    keys = dict(zip(old.series, zip(*old.keys.values(), strict=True), strict=False))
    covariates = {each.name: each.coded_as(rows.categories.get(each.name)) for each in old.covariates}
    rows = replace(
        rows,
        names=list(numbers),
        keys=rows.keys + [keys.get(name, ()) for name in list(numbers)[len(rows.names) :]],
        series=np.concatenate([rows.series, series[keep]]),
        targets={name: joined(rows.targets[name], old.values[:, at]) for at, name in enumerate(old.targets)},
        covariates={name: joined(values, covariates[name]) for name, values in rows.covariates.items()},
    )
    stamps = np.concatenate([timeline.times, times[keep]])
    return rows, Timeline(grid, grid.steps(stamps), np.arange(len(stamps)), stamps)


def _continued(rows: Rows, timeline: Timeline, bins: Bins, series: Ints) -> Flags:
    """Which of the run's last rows still count. `series` numbers theirs as `rows` does."""
    old, grid, observed, ticks = bins.last_rows, timeline.grid, rows.observed(), timeline.times.view(np.int64)
    steps, was_observed = grid.steps(old.steps.view("M8[us]")), ~np.isnan(old.values).all(axis=1)

    def among(keys: Ints, new_keys: Ints, chosen: Flags) -> Flags:
        return pd.MultiIndex.from_arrays([series, keys]).isin(
            pd.MultiIndex.from_arrays([rows.series[chosen], new_keys[chosen]])
        )

    near = timeline.steps >= steps.min()
    replaced = among(old.steps, ticks, near & observed) | (among(old.steps, ticks, near) & ~was_observed)
    # A lone plan at a bin's own stamp, as in future.csv, is for the whole bin.
    alone = ~pd.DataFrame({"series": rows.series, "step": timeline.steps}).duplicated(keep=False).to_numpy()
    replaced |= among(
        steps, timeline.steps, alone & ~observed & (grid.stamps(timeline.steps) == timeline.times)
    )
    end = old.steps[was_observed].max(keepdims=True)
    # Between events, nothing but the length of the pause shows that no rows were lost.
    if not bins.cadence.source and observed.any() and ticks[observed].min() - end[0] > bins.cadence.pause:
        replaced |= was_observed
    return ~replaced & (steps >= min(timeline.steps.min(), grid.steps(end.view("M8[us]"))[0]))
