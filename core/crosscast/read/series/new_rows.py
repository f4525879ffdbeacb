"""What a run's own rows settle about new ones."""

from dataclasses import replace

import numpy as np

from crosscast.arrays import Ints
from crosscast.dataset import Covariate, Dataset
from crosscast.read.parse.rows import Rows
from crosscast.read.series.timeline import Timeline

HOUR_TICKS = 3_600_000_000


def in_second_pass(rows: Rows, timeline: Timeline, saved: Dataset) -> Timeline:
    """When the clocks go back, a local time that the run has already left behind has come round again.

    A row that only repeats the first pass's values was sent twice.
    """
    grid, steps = timeline.grid, timeline.steps
    if not (grid.counts_in_utc and (hour := HOUR_TICKS // grid.size)):
        return timeline
    places = np.flatnonzero(grid.local(steps + hour) == grid.local(steps))
    series, steps = saved.places(rows.names)[rows.series[places]], steps[places]
    last, first = saved.last_steps[series], saved.find(series, steps)
    over = (series >= 0) & (last >= steps) & (grid.local(last + 1 + hour) != grid.local(last + 1))
    values = np.column_stack([each[places] for each in rows.targets.values()])
    differs = ((values != saved.values[first]) & ~np.isnan(values)).any(axis=1)
    keys = timeline.steps * len(rows.names) + rows.series
    alone = ~np.isin(keys[places] + hour * len(rows.names), keys)
    steps = timeline.steps.copy()
    steps[places[over & differs & alone]] += hour
    return replace(timeline, steps=steps)


def without_overtaken_plans(new: Dataset, saved: Dataset) -> Dataset:
    """Rows with no target at all that reach into the future are a plan, and give way to what happened."""
    if not np.isnan(new.values).all() or new.steps.max() <= saved.last_step:
        return new
    old = saved.find(saved.places(new.series)[new.owners], new.steps)
    settled = (old >= 0) & ~np.isnan(saved.values[old]).all(axis=1)

    def giving_way(plan: Covariate) -> Covariate:
        known = settled & ~np.isnan(saved.covariate(plan.name).values[old])
        return replace(plan, values=np.where(known, np.nan, plan.values))

    covariates = (giving_way(each) if each.role == "future" else each for each in new.covariates)
    return replace(new, covariates=tuple(covariates))


def first_covered_step(steps: Ints, saved: Dataset) -> int:
    """Of new rows at these steps. They do not cover a step at which only the run has a value other than 0.

    So a correction to an old row does not stretch a file over the weeks between.
    """
    held = saved.steps[(np.nan_to_num(saved.values) != 0).any(axis=1) & (saved.steps > steps.min())]
    skipped = np.setdiff1d(held[held < steps.max()], steps)
    return int(steps[steps > skipped[-1]].min() if len(skipped) else steps.min())
