"""Builds a dataset from rows on a grid."""

from dataclasses import replace

import numpy as np

from crosscast.arrays import Floats, Ints
from crosscast.dataset import Covariate, Dataset
from crosscast.dataset.dataset import BLANK
from crosscast.dataset.names import natural
from crosscast.dataset.slots import consecutive_slots, regular_slots
from crosscast.errors import UserError, some
from crosscast.experiment.schema import DataSettings
from crosscast.read.headings import COVARIATES
from crosscast.read.parse.rows import Rows
from crosscast.read.series.merging import Merger
from crosscast.read.series.timeline import Timeline


def assemble(
    rows: Rows, timeline: Timeline, settings: DataSettings, none: list[str], notes: list[str]
) -> tuple[Dataset, Ints]:
    """The dataset, and each row's place in it. In the covariates named in `none`, a blank is a value.

    It may still have leading blank rows, and series with no observation.
    """
    # The sort is stable, so a wide table's series keep the order of its columns.
    order = sorted(
        np.flatnonzero(np.bincount(rows.series)).tolist(), key=lambda each: natural(rows.keys[each])
    )
    numbers = np.zeros(len(rows.names), np.int32)
    numbers[order] = np.arange(len(order))
    series = numbers[rows.series]
    if settings.gaps == "ignore":
        slots = consecutive_slots(series, timeline.steps, len(order))
    else:
        columns = len(rows.targets) + len(settings.past) + len(settings.future)
        slots = regular_slots(series, timeline.steps, len(order), columns, timeline.grid)
    merger = Merger(rows, timeline, slots.positions, len(slots.steps))
    how = "sum" if settings.aggregate == "count" else settings.aggregate
    merged = [merger.merge(values, how, name) for name, values in rows.targets.items()]
    notes += merger.notes(settings.aggregate)

    covariates = []
    for role, name in [(each, name) for each in COVARIATES for name in getattr(settings, each)]:
        covariate = Covariate(name, role, rows.covariates[name], rows.categories.get(name))
        if role == "static":
            covariates.append(replace(covariate, values=_per_series(rows, covariate, series, len(order))))
        else:
            covariates.append(_merged(covariate, merger, name in none, settings.aggregate == "auto"))
    data = Dataset(
        timeline.grid,
        tuple(rows.names[each] for each in order),
        slots.offsets,
        slots.steps,
        tuple(rows.targets),
        merged[0][:, None] if len(merged) == 1 else np.stack(merged, axis=1),
        tuple(covariates),
        {name: tuple(rows.keys[each][at] for each in order) for at, name in enumerate(settings.series)},
    )
    return data, slots.positions


def _merged(covariate: Covariate, merger: Merger, none: bool, plans_give_way: bool) -> Covariate:
    values, categories = covariate.values, covariate.categories
    if none:
        categories = None if categories is None else tuple(sorted({*categories, BLANK}))
        values = covariate.coded_as(categories) if categories else np.nan_to_num(values)
    values = merger.without_overtaken_plans(values) if plans_give_way else values
    values = merger.merge(values, "mean" if categories is None else "last", covariate.name)
    if none and categories:  # only now, so that a week with one event has that event
        values[merger.present & np.isnan(values)] = categories.index(BLANK)
    return replace(covariate, values=values, categories=categories)


def _per_series(rows: Rows, covariate: Covariate, series: Ints, count: int) -> Floats:
    values, categories = covariate.values, covariate.categories
    known = ~np.isnan(values)
    result = np.full(count, np.nan)
    result[series[known]] = values[known]
    if (differing := known & (result[series] != values)).any():
        row = differing.argmax()
        one, other = (
            categories[int(each)] if categories else f"{each:g}"
            for each in (values[row], result[series[row]])
        )
        raise UserError(
            f'"{covariate.name}" changes within the series {rows.names[rows.series[row]]}: it is {one} in '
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
