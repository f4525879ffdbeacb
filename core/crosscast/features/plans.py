"""The usual values of `future` covariates, which stand in for those that a plan leaves out."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from crosscast.arrays import Flags, Floats, Ints, fill_forward, ranges
from crosscast.dataset import Covariate, Dataset
from crosscast.dataset.dataset import BLANK
from crosscast.dataset.ends import Outlook
from crosscast.dataset.grid import DAY
from crosscast.errors import some
from crosscast.experiment.schema import DataSettings

RECENT = 9
"""The weeks that a usual value is taken from; or the steps, if they are longer."""
STEADY = 0.1
"""A covariate that repeats its last value less often than this is measured, as a temperature is."""


def usual_values(data: Dataset, covariate: Covariate, rows: Ints, settings: DataSettings) -> Floats:
    """None, for an event such as a promotion; else its commonest recent value at that time of the week."""
    values, (first, stop) = covariate.values, data.observed
    categories = covariate.categories
    none = 0 if categories is None else categories.index(BLANK) if BLANK in categories else np.nan
    stated = isinstance(settings.blanks, dict) and settings.blanks.get(covariate.name) == "none"
    if stated or np.mean(values[ranges(first, stop)] == none) >= 0.5:
        return np.full(len(rows), float(none))
    week = max((each for each in data.grid.seasons if each * (data.grid.seconds or 0) < 8 * DAY), default=1)
    series = data.series_of(rows)
    latest = rows - week * np.maximum((rows - stop[series]) // week + 1, 1)
    latest, places = np.unique(np.column_stack([latest, series]), axis=0, return_inverse=True)
    earlier = latest[:, :1] - week * np.arange(RECENT)
    recent = np.sort(np.where(earlier >= first[latest[:, 1:]], values[earlier.clip(0)], np.nan), axis=1)
    middle = ((~np.isnan(recent)).sum(axis=1, keepdims=True) - 1) / 2
    votes = (recent[:, :, None] == recent[:, None]).sum(axis=2) - np.abs(np.arange(RECENT) - middle) / RECENT
    usual = np.take_along_axis(recent, votes.argmax(axis=1, keepdims=True), 1)[places.ravel(), 0]
    last = fill_forward(np.where(np.isnan(values), np.nan, np.arange(len(values)))[:, None])[rows, 0]
    return np.where(np.isnan(usual) & (last >= first[series]), values[np.nan_to_num(last).astype(int)], usual)


def with_usual_values(
    outlook: Outlook,
    horizon: int,
    settings: DataSettings,
    known: Dataset,
    notes: list[str],
    always: bool = False,
) -> Dataset:
    """The outlook's data, with the blanks after the observations in `known` filled if its plan is a calendar.

    A calendar lists only the exceptions. Any other plan with blanks is incomplete, and holds up the forecast.
    """
    data = outlook.data
    planned = [each for each in data.covariates if each.role == "future"]
    if not planned:
        return data
    places = known.places(data.series)
    start = np.where(places < 0, data.starts, data.rows_from(known.last_steps[places] + 1))
    rows = ranges(start[data.series_of(outlook.origins)], outlook.origins + 1 + horizon)
    rows = rows[~data.is_closed(rows)]
    if not any(np.isnan(each.values[rows]).any() for each in planned):
        return data
    sparse = {*data.sparse_plans, *_calendar_columns(data, planned, settings)}
    listed = [each for each in planned if always or each.name in sparse]
    filled = {each.name: each for each in _filled(data, listed, rows, settings)}
    if filled:
        notes.append(f"Where the plan does not give {some(filled, 6)}, each series takes its usual value.")
    covariates = tuple(filled.get(each.name, each) for each in data.covariates)
    return replace(data, covariates=covariates, sparse_plans=sorted(sparse))


def as_planned(filled: Dataset, given: Dataset) -> Dataset:
    """With the steps to come as they were given, since what is usual may change before they come.

    Both have the same rows, but for any aggregates at the end of the first.
    """
    if not filled.sparse_plans:
        return filled
    ahead = ranges(given.observed[1], given.stops)

    def restored(covariate: Covariate) -> Covariate:
        values = covariate.values.copy()
        values[ahead] = given.covariate(covariate.name).values[ahead]
        return replace(covariate, values=values)

    covariates = (restored(each) if each.name in filled.sparse_plans else each for each in filled.covariates)
    return replace(filled, covariates=tuple(covariates))


def _filled(
    data: Dataset, listed: list[Covariate], rows: Ints, settings: DataSettings
) -> Iterator[Covariate]:
    for each in listed:
        if len(blank := rows[np.isnan(each.values[rows])]):
            values = each.values.copy()
            values[blank] = usual_values(data, each, blank, settings)
            yield replace(each, values=values)


def _is_steady(data: Dataset, covariate: Covariate) -> bool:
    values = covariate.values[ranges(*data.observed)]
    values = values[~np.isnan(values)]
    return len(values) > 1 and bool(np.mean(values[1:] == values[:-1]) >= STEADY)


def _given(covariates: list[Covariate], rows: Ints) -> Flags:
    return np.any([np.zeros(len(rows), bool), *(~np.isnan(each.values[rows]) for each in covariates)], axis=0)


def _calendar_columns(data: Dataset, planned: list[Covariate], settings: DataSettings) -> list[str]:
    """None if the plan's last step lists an ordinary row. Earlier ones may be from a complete plan."""
    steady, ahead = [each for each in planned if _is_steady(data, each)], ranges(data.observed[1], data.stops)
    listed = _given(steady, ahead)
    if not len(rows := ahead[listed]):
        return []
    rows = rows[data.steps[rows] == data.steps[rows].max()]
    departs = [np.abs(each.values[rows] - usual_values(data, each, rows, settings)) > 0 for each in steady]
    if not np.any(departs, axis=0).all():
        return []
    # It may have further columns, such as the price of each promotion.
    given = {each: _given([each], ahead) for each in planned}
    return [each.name for each, own in given.items() if each in steady or (own.any() and listed[own].all())]
