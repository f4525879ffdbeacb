"""Builds the dataset from rows on a grid, over a saved dataset if there is one."""

import numpy as np

from crosscast.arrays import Floats, Ints, ranges
from crosscast.dataset import Covariate, Dataset, Role
from crosscast.errors import UserError, some
from crosscast.experiment.schema import DataSettings
from crosscast.read.parse.labels import Key, natural, series_name
from crosscast.read.parse.rows import Rows
from crosscast.read.series.merging import Merger
from crosscast.read.series.saved import keep_old, recoded, saved_keys
from crosscast.read.series.slots import consecutive_slots, regular_slots
from crosscast.read.series.timeline import Timeline

ROLES: tuple[Role, ...] = ("past", "future", "static")


def assemble(
    rows: Rows, timeline: Timeline, settings: DataSettings, saved: Dataset | None, notes: list[str]
) -> Dataset:
    """The result may still have leading blank rows, and series with no observation."""
    old_keys = saved_keys(saved, settings) if saved else []
    known = set(old_keys)
    width = len(settings.series)
    # The sort is stable, so a wide table's series keep the order of its columns.
    keys = old_keys + sorted(
        (key for key in rows.keys if key not in known), key=lambda key: natural(key[:width])
    )
    numbers = {key: number for number, key in enumerate(keys)}
    new_series = np.array([numbers[key] for key in rows.keys], np.int32)[rows.series]
    series, steps, kept = new_series, timeline.steps, 0
    if saved:
        kept = len(saved.steps)
        series = np.concatenate([saved.series_of(np.arange(kept)), series])
        steps = np.concatenate([saved.steps, steps])
    until = _last_observed(rows, timeline, saved) if settings.gaps == "zero" and settings.time else None
    if settings.gaps == "ignore":
        slots = consecutive_slots(series, steps, len(keys))
    else:
        columns = len(rows.targets) + len(settings.past) + len(settings.future)
        slots = regular_slots(series, steps, len(keys), until, columns, timeline.grid)
    merger = Merger(rows, timeline, slots.positions[kept:], len(slots.steps))
    old_rows = slots.positions[:kept]

    merged = [merger.merge(values, settings.aggregate, name) for name, values in rows.targets.items()]
    values = merged[0][:, None] if len(merged) == 1 else np.stack(merged, axis=1)
    if timeline.partial:
        values[np.isin(slots.steps, timeline.partial)] = np.nan
        times = " and ".join(map(str, timeline.grid.times(np.sort(timeline.partial))))
        notes.append(f"Left out the sum for {times}: the rows cover only part of that step.")
    if saved:
        keep_old(values, old_rows, saved.values)
    if until is not None:
        absent = ~merger.present & (slots.steps <= until) & ~np.isin(slots.steps, timeline.partial)
        if saved:
            absent[old_rows[ranges(saved.starts, saved.observed[1])]] = False
        values[absent] = 0
    notes += merger.notes(settings.aggregate)

    covariates = []
    for role, name in [(each, name) for each in ROLES for name in getattr(settings, each)]:
        categories = rows.categories.get(name)
        if role == "static":
            column = _per_series(rows, name, new_series, keys)
        else:
            given = rows.covariates[name]
            given = merger.without_overtaken_plans(given) if settings.aggregate == "auto" else given
            column = merger.merge(given, "mean" if categories is None else "last", name)
        if saved:
            places = np.arange(len(old_keys)) if role == "static" else old_rows
            keep_old(column, places, recoded(saved.covariate(name), categories))
        covariates.append(Covariate(name, role, column, categories))
    return Dataset(
        timeline.grid,
        tuple(map(series_name, keys)),
        slots.offsets,
        slots.steps,
        tuple(rows.targets),
        values,
        tuple(covariates),
        {name: tuple(key[position] for key in keys) for position, name in enumerate(settings.series)},
    )


def _last_observed(rows: Rows, timeline: Timeline, saved: Dataset | None) -> int:
    before = saved.last_step if saved else timeline.steps.min()
    return int(timeline.steps.max(where=rows.observed(), initial=before))


def _per_series(rows: Rows, name: str, series: Ints, keys: list[Key]) -> Floats:
    values = rows.covariates[name]
    known = ~np.isnan(values)
    result = np.full(len(keys), np.nan)
    result[series[known]] = values[known]
    if (differing := known & (result[series] != values)).any():
        row = differing.argmax()
        categories = rows.categories.get(name)
        one, other = (
            categories[int(each)] if categories else f"{each:g}"
            for each in (values[row], result[series[row]])
        )
        raise UserError(
            f'"{name}" changes within the series {series_name(keys[series[row]])}: it is {one} in '
            f"{rows.where(row)} and {other} later. List it under `past` or `future` instead.",
            "data.static",
        )
    return result


def trim(dataset: Dataset, notes: list[str]) -> Dataset:
    """Each series from its first observation on, and only those that have one."""
    for name, values in zip(dataset.targets, dataset.values.T, strict=True):
        if np.isnan(values).all():
            raise UserError(f'"{name}" has no value in any row.', "data.target")
    starts, stops = dataset.observed
    alive = stops > starts
    if not alive.all():
        names = some(name for name, kept in zip(dataset.series, alive, strict=True) if not kept)
        notes.append(f"Left out {np.sum(~alive):,} series with no value: {names}.")
    elif np.array_equal(starts, dataset.starts):
        return dataset
    return dataset.slices(np.flatnonzero(alive), starts[alive], dataset.stops[alive])
