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
    outlook: Outlook, horizon: int, settings: DataSettings, since: int, notes: list[str], always: bool = False
) -> Dataset:
    """The outlook's data, with the blanks after step `since` filled if its plan is a calendar.

    A calendar lists only the exceptions. Any other plan with blanks is incomplete, and holds up the forecast.
    """
    data = outlook.data
    planned = [each for each in data.covariates if each.role == "future"]
    if not planned:
        return data
    series = data.series_of(outlook.origins)
    start = np.minimum(data.rows_from(since + 1)[series], outlook.latest + 1)
    rows = ranges(start, outlook.origins + 1 + horizon)
    rows = rows[~data.is_closed(rows)]
    if not any(np.isnan(each.values[rows]).any() for each in planned):
        return data
    ahead = ranges(data.observed[1], data.stops)
    steady = [each for each in planned if _is_steady(data, each)]
    sparse = data.plan_is_sparse or _is_calendar(data, steady, ahead, settings)
    if not (always or sparse):
        return data
    listed = [each for each in planned if always or each in steady or _is_listed(each, steady, ahead)]
    filled = {each.name: each for each in _filled(data, listed, rows, settings)}
    if filled:
        notes.append(f"Where the plan does not give {some(filled, 6)}, each series takes its usual value.")
    covariates = tuple(filled.get(each.name, each) for each in data.covariates)
    return replace(data, covariates=covariates, plan_is_sparse=sparse)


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


def _is_listed(covariate: Covariate, steady: list[Covariate], ahead: Ints) -> bool:
    """Whether the calendar has this column too, as it may have the price of each promotion."""
    given = _given([covariate], ahead)
    return bool(given.any() and _given(steady, ahead)[given].all())


def _is_calendar(data: Dataset, steady: list[Covariate], ahead: Ints, settings: DataSettings) -> bool:
    """Whether the plan's last step lists no ordinary row. Earlier ones may be from a complete plan."""
    rows = ahead[_given(steady, ahead)]
    if not len(rows):
        return False
    rows = rows[data.steps[rows] == data.steps[rows].max()]
    departs = [np.abs(each.values[rows] - usual_values(data, each, rows, settings)) > 0 for each in steady]
    return bool(np.any(departs, axis=0).all())
