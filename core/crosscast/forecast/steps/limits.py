"""Steps that keep a forecast in line with its series' own history, and with stated bounds."""

from dataclasses import replace

import numpy as np

from crosscast.arrays import Flags, Floats
from crosscast.bundle import Bundle
from crosscast.dataset.grid import DAY
from crosscast.dataset.stack import HistoryStack
from crosscast.features.outliers import CONFIRMING_ROWS
from crosscast.forecast.forecast import Forecast
from crosscast.forecast.postprocess import Postprocessor, ValidationSet

FEWEST_LEVEL_ROWS, MOST_LEVEL_ROWS = 12, 96
OUTER = 0.39
"""From the median: 0.1, 0.9 and the quantiles beyond them."""
REACH = 2.0
"""Beyond a series' range, in widths of that range or multiples of its largest value, whichever is more."""


class FollowLevel(Postprocessor):
    """Holds the forecast at a confirmed new level, and at the value of a series that has stopped moving."""

    def apply(self, forecast: Forecast, history: HistoryStack) -> Forecast:
        if history.any(np.abs(history.level_change) > 0):
            forecast = _at_new_level(forecast, history)
        if not history.any(history.stuck):
            return forecast
        last, middle = history.latest(1), forecast.point if forecast.median is None else forecast.median
        moved = forecast.map(lambda values: values + np.where(history.stuck, last - middle, 0)[..., None])
        return replace(moved, point=np.where(history.stuck, last, forecast.point))


class Limit(Postprocessor):
    """Keeps every value within a few times the range that its series has covered."""

    def apply(self, forecast: Forecast, history: HistoryStack) -> Forecast:
        low, high = history.extremes()
        size = np.maximum(high - low, np.maximum(high, -low))
        # The shorter the history beside the horizon, the more room a trend needs.
        ahead = np.arange(1.0, forecast.horizon + 1) / (history.origins + 1).astype(np.float64)
        reach = np.where(np.isnan(size), np.inf, REACH * size * (1 + 2 * ahead[..., None]))[..., None]
        low, high = np.nan_to_num(low)[..., None], np.nan_to_num(high)[..., None]
        arrays = (forecast.point[..., None], forecast.quantiles, forecast.samples)
        if not any(
            history.any(np.maximum(each - high, low - each) > reach) for each in arrays if each is not None
        ):
            return forecast
        reach = reach * _growth(history, forecast.horizon)[..., None]
        return forecast.map(lambda values: values.clip(low - reach, high + reach))


class Floor(Postprocessor):
    """Gives no negative value for a target that has never been negative."""

    learns = False

    @classmethod
    def fit(cls, validation: ValidationSet) -> Bundle:
        return Bundle({"rounds": True})  # in older run folders it does not

    def apply(self, forecast: Forecast, history: HistoryStack) -> Forecast:
        lowest = history.extremes()[0][..., None]
        floored = forecast.map(lambda values: np.where(lowest < 0, values, values.clip(0, None)))
        if floored.quantiles is None or not (self.state.facts.get("rounds") and history.any(lowest == 0)):
            return floored
        # A lower quantile of 0.01 would miss every 0 of a count. So it is 0 if that is the nearest value.
        least = -history.highest(np.where(history.values > 0, -history.values, np.nan))[..., None]
        rounded = (lowest == 0) & ~(floored.quantiles >= 0.5 * least) & (np.array(floored.levels) < 0.5)
        return replace(floored, quantiles=np.where(rounded, 0, floored.quantiles))


class Bounds(Postprocessor):
    """Keeps every value within data.bounds."""

    learns = False

    @classmethod
    def fit(cls, validation: ValidationSet) -> Bundle | None:
        if not validation.bounds:
            return None
        bounds = np.array(validation.bounds, np.float64)
        members = {name: [count] for name, count in validation.data.raw.members.items()}
        return Bundle({"members": members}, {"bounds": np.where(np.isnan(bounds), [-np.inf, np.inf], bounds)})

    def apply(self, forecast: Forecast, history: HistoryStack) -> Forecast:
        low, high = np.split(self.state.arrays["bounds"], 2, axis=1)
        if members := self.state.facts.get("members"):  # an aggregate sums up to so many series
            counts = history.by_series(members, [1])[..., None]
            low, high = np.minimum(low, low * counts), np.maximum(high, high * counts)
        return forecast.map(lambda values: values.clip(low, high))


def _growth(history: HistoryStack, horizon: int) -> Floats:
    """The factor by which a series has grown in each of the last two horizons, and so may in a third."""
    sizes = np.abs(history.values)
    now, then, before = (history.highest(history.earlier(sizes, each * horizon)) for each in range(3))
    then, before = (np.where(each > 0, each, np.nan) for each in (then, before))
    return np.fmax(np.minimum(now / then, then / before), 1)


def _at_new_level(forecast: Forecast, history: HistoryStack) -> Forecast:
    """A forecast that returns to the old level is replaced by a baseline on the rows since the change."""
    change, season = history.level_change, history.grid.season
    age, side = np.abs(change), np.where(change < 0, -1.0, change * 0.0 + 1.0)
    back = np.arange(min(max(season, FEWEST_LEVEL_ROWS), MOST_LEVEL_ROWS))
    recent = history.at(history.values, back) * side  # so that the old level is always below
    since = (back[:, None] < age) & ~np.isnan(recent)
    count = np.sum(since.astype(np.float64), 1, keepdims=True)
    mean = np.sum(np.where(since, recent, 0), 1, keepdims=True) / np.maximum(count, 1)
    recent = np.where(since, recent, mean)
    low, high = np.min(recent, 1, keepdims=True), np.max(recent, 1, keepdims=True)
    baseline = (
        np.where(age > season + 2, history.latest(forecast.horizon, season) * side, mean)
        if season > 1
        else mean
    )
    point = forecast.point * side
    falls = np.any(point < np.minimum(low, baseline) - 0.5 * (high - low), 1, keepdims=True)
    reverts = (count > 0) & falls
    if history.grid.seconds and history.grid.seconds >= 7 * DAY:  # in finer rows, a day's decline would pass
        reverts = reverts & ~_on_its_way_back(history, side)
    step: Floats = np.where(reverts, (baseline - point) * side, 0)
    moved = forecast.map(lambda values: values + step[..., None])
    if moved.quantiles is None or forecast.quantiles is None:
        return moved
    # While the change is young, the outer quantile on the old level's side still allows for a return.
    young, levels = (age < FEWEST_LEVEL_ROWS)[..., None], np.array(forecast.levels)
    outer = young & (side[..., None] * (0.5 - levels) >= OUTER)
    return replace(moved, quantiles=np.where(outer, forecast.quantiles, moved.quantiles))


def _on_its_way_back(history: HistoryStack, side: Floats) -> Flags:
    """The last rows each moved towards the old level, and a quarter of the way in all."""
    latest = history.at(history.values, np.arange(CONFIRMING_ROWS + 1)) * side
    steadily = np.all(latest[:, :-1] < latest[:, 1:], 1, keepdims=True)
    back = np.arange(1, MOST_LEVEL_ROWS)
    just_before = back[:, None] == np.abs(history.level_change)
    old = np.sum(np.where(just_before, history.at(history.values, back) * side, 0), 1, keepdims=True)
    return steadily & (latest[:, -1:] - latest[:, :1] > 0.25 * (latest[:, -1:] - old))
