"""An ensemble's forecast from those of its members."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from crosscast.arrays import Flags, Floats, Ints
from crosscast.dataset import Dataset
from crosscast.dataset.grid import DAY, TimeGrid
from crosscast.features.calendar import calendar_terms
from crosscast.features.spec import Features, MonthDay
from crosscast.forecast.forecast import Forecast, weighted_mean
from crosscast.models.recipe import Recipe

RARE_DAYS_A_MONTH = 3


def mixed(
    ensemble: Recipe, members: Sequence[tuple[float, Recipe]], forecasts: Iterable[Forecast], data: Dataset
) -> Forecast:
    """The weighted mean. On a holiday or a special day, only the members that know of it have a say.

    Such days are too few to move the weights, and the other members would take them for ordinary ones.
    The forecasts are taken one at a time, since those of a long test are large.
    """
    known = [_days_known(recipe, data.grid) if ensemble.heeds_calendar else None for _, recipe in members]
    days = next(filter(None, known), None)

    def terms() -> Iterator[tuple[float | Floats, Forecast]]:
        ordinary = None
        for (weight, _), own, forecast in zip(members, known, forecasts, strict=True):
            if own or not days:
                yield weight, forecast
                continue
            if ordinary is None:
                ordinary = _ordinary(days, data, data.ahead(forecast.origins, forecast.horizon))
            yield np.where(ordinary[..., None], weight, 0.0), forecast

    return weighted_mean(terms())


def _days_known(member: Recipe, grid: TimeGrid) -> Features | None:
    readers = (_rare(each.features, grid) for each in member.tree() if not each.pretrained)
    return next((each for each in readers if each.holidays or each.special_days), None)


def _rare(features: Features, grid: TimeGrid) -> Features:
    """Of the days of the month, only the strongest. More would be enough rows to move the weights."""
    most = int(RARE_DAYS_A_MONTH * DAY / max(grid.seconds or 0, DAY))
    common = [each for each in features.special_days if isinstance(each, MonthDay)][most:]
    days = (each for each in features.special_days if each not in common)
    return replace(features, calendar=(), special_days=tuple(days))


def _ordinary(features: Features, data: Dataset, rows: Ints) -> Flags:
    terms, clock = calendar_terms(data, features)
    return np.logical_not(terms.any(axis=1))[clock[rows]]
