"""Conformal quantiles: each is shifted until it would have held on the validation rows."""

import warnings
from dataclasses import replace
from functools import partial

import numpy as np

from crosscast.arrays import Floats, Ints, finite_mean, sum_by_series
from crosscast.bundle import Bundle
from crosscast.dataset.stack import HistoryStack
from crosscast.features.outliers import CONFIRMING_ROWS
from crosscast.forecast.forecast import Forecast
from crosscast.forecast.postprocess import Postprocessor, ValidationSet
from crosscast.forecast.selection import fair_weights

FEWEST_ERRORS, FEWEST_GROUP_ORIGINS = 100, 100
RECENT_STEPS = 28
LARGEST_SPREAD = 3.0
"""A series whose errors are more than this many times the typical series' is scaled down to that."""
ACTIVITY_EDGES = (0.1, 0.2, 0.35, 0.6)
"""Series are calibrated in groups, by the share of recent rows at which they changed."""
SPREADS = (1.0, 0.5, 0.0)


class Calibration(Postprocessor):
    """Shifts each quantile by what would have made it hold on the validation rows.

    Errors are measured in each series' `typical_change`, so that series of any size can be pooled. That is a
    poor guide for a series which seldom moves, so such series are calibrated apart from the others.
    """

    @classmethod
    def fit(cls, validation: ValidationSet) -> Bundle | None:
        assert validation.forecast is not None
        forecast = validation.forecast.take(settled(validation, validation.forecast))
        if validation.leans:  # so that the median is free to move, as it is beside a mean
            forecast = replace(forecast, statistic="mean")
        return cls.fit_to(validation, forecast, validation.targets(forecast).actual())

    @staticmethod
    def fit_to(validation: ValidationSet, forecast: Forecast, actual: Floats) -> Bundle:
        levels, season = validation.levels, validation.data.raw.grid.season
        rules = partial(typical_change, season=season), stillness
        unit, own_groups = (validation.from_history(forecast.origins, each) for each in rules)
        # A series that has only ever been 0 has no unit, and its errors say nothing about the others.
        unit, actual = np.where(unit > 0, unit, np.nan)[..., None], actual[..., None]
        owners = np.unique(validation.data.raw.series_of(forecast.origins), return_inverse=True)[1]
        weights = _weights((actual - forecast.point[..., None]) / unit, owners)[:, None, :, None]
        fits = []
        # A model's own spread is kept as far as it helps: from few rows it is mostly noise.
        for spread in SPREADS if forecast.levels else SPREADS[:1]:
            errors: Floats = (actual - _starting_quantiles(forecast, spread)) / unit * weights
            groups = own_groups
            if forecast.levels and forecast.statistic == "median":
                errors, groups = _with_either_bias(errors, levels.index(0.5)), np.vstack([groups, groups])
            shifts = _shifts_by_group(errors, groups, levels)
            if forecast.statistic == "median":  # asking for intervals must not move the forecast itself
                shifts[..., levels.index(0.5)] = 0
            left = errors - _of_group(shifts, groups)
            loss = np.nansum(np.maximum(left * levels, left * (np.array(levels) - 1)))
            facts = {"levels": list(levels), "spread": spread, "season": season}
            fits.append((loss, Bundle(facts, {"shifts": shifts})))
        return min(fits, key=lambda each: each[0])[1]

    def apply(self, forecast: Forecast, history: HistoryStack) -> Forecast:
        facts = self.state.facts
        levels, shifts = tuple(facts["levels"]), _for_horizon(self.state.arrays["shifts"], forecast.horizon)
        own = _of_group(shifts, stillness(history)) if len(shifts) > 1 else shifts
        start = _starting_quantiles(forecast, facts["spread"])
        unit = typical_change(history, facts.get("season", 1))  # older run folders have none
        quantiles = start + own * unit[..., None]
        middle = levels.index(0.5)
        lower = np.minimum.accumulate(quantiles[..., middle::-1], axis=3)
        upper = np.maximum.accumulate(quantiles[..., middle:], axis=3)
        return replace(forecast, levels=levels, quantiles=np.concatenate([lower[..., :0:-1], upper], axis=3))


def typical_change(history: HistoryStack, season: int = 1) -> Floats:
    """[origins, 1, targets] The mean absolute change up to each origin, mostly over the recent steps.

    It is that over a season where this is smaller, since a regular swing is no sign of uncertainty.
    """
    filled = history.fill_forward(history.values)
    mean = _mostly_recent(history, _changes(history, filled))
    if season > 1:
        seasonal = _mostly_recent(history, np.abs(history.values - history.earlier(history.values, season)))
        mean = np.where(seasonal > 0, np.minimum(mean, seasonal), mean)
    # A series that has not moved yet still deserves an interval.
    return np.where(mean > 0, mean, 0.1 * np.abs(np.nan_to_num(history.at(filled))))


def _for_horizon(shifts: Floats, horizon: int) -> Floats:
    """Past the calibrated steps, intervals widen as a random walk's do.

    They start from the widest, since the last step may be the easiest: a whole season ahead.
    """
    fitted = shifts.shape[1]
    widest = np.argmax(shifts[..., -1:] - shifts[..., :1], axis=1, keepdims=True)
    growth = np.sqrt(np.arange(fitted + 1, horizon + 1) / fitted)[:, None, None]
    return np.concatenate([shifts[:, :horizon], np.take_along_axis(shifts, widest, 1) * growth], axis=1)


def _changes(history: HistoryStack, filled: Floats) -> Floats:
    """How far each value is from the last one observed before it."""
    return np.abs(history.values - history.earlier(filled, 1))


def _mostly_recent(history: HistoryStack, x: Floats) -> Floats:
    spans = max(RECENT_STEPS, history.grid.season), 2**40
    lately, ever = map(np.nan_to_num, history.recent_means(x, *spans))
    return 0.8 * lately + 0.2 * ever


def stillness(history: HistoryStack) -> Floats:
    """[origins, 1, targets] 0 for a series that changes at most rows, and more the stiller it is."""
    changes = _changes(history, history.fill_forward(history.values))
    activity = _mostly_recent(history, np.where(changes > 0, 1.0, changes))
    return sum(np.where(activity < edge, 1.0, 0.0) for edge in ACTIVITY_EDGES)  # type: ignore[return-value]


def _of_group(shifts: Floats, groups: Floats) -> Floats:
    """[origins, horizon, targets, levels]"""
    result = shifts[:1]
    for group in range(1, len(shifts)):
        result = np.where((groups == group)[..., None], shifts[group], result)
    return result


def _shifts_by_group(errors: Floats, groups: Floats, levels: tuple[float, ...]) -> Floats:
    """[groups, horizon, targets, levels] A group with too few errors takes the shifts of all together."""
    horizon, targets = errors.shape[1:3]
    shifts = np.zeros((len(ACTIVITY_EDGES) + 1 if groups.any() else 1, horizon, targets, len(levels)))
    for target in range(targets):
        shifts[:, :, target] = _shifts(errors[:, :, target], levels)
        for group, own in enumerate(shifts):
            inside = groups[:, 0, target] == group
            if FEWEST_GROUP_ORIGINS <= np.count_nonzero(inside) < len(errors):
                own[:, target] = _shifts(errors[inside, :, target], levels)
    return shifts


def _shifts(errors: Floats, levels: tuple[float, ...]) -> Floats:
    """[horizon, levels] From errors [origins, horizon, outputs]. With few origins, near steps are pooled."""
    horizon = errors.shape[1]
    shifts, width = np.zeros((horizon, len(levels))), min(horizon, -(-FEWEST_ERRORS // len(errors)))
    for step in range(horizon):
        first = min(max(step - width // 2, 0), horizon - width)
        pooled = errors[:, first : first + width].reshape(-1, errors.shape[2])
        pooled = pooled[np.isfinite(pooled).all(axis=1)]
        if len(pooled):  # Weibull's (n + 1) positions are conformal prediction's finite-sample correction
            found = np.quantile(pooled, levels, axis=0, method="weibull")
            shifts[step] = found.diagonal() if errors.shape[2] > 1 else found[:, 0]
    return shifts


def settled(validation: ValidationSet, forecast: Forecast) -> Ints | slice:
    """The places of the windows that meet no change of level. All of them, if such changes are the rule."""
    origins, changing = forecast.origins, validation.data.level_change
    last = validation.fold.test_start[validation.data.raw.series_of(origins)] - 1
    later = np.minimum(origins + max(forecast.horizon, CONFIRMING_ROWS), last)
    calm = ~(changing[origins].any(axis=1) | changing[later].any(axis=1))
    return np.flatnonzero(calm) if calm.mean() >= 0.5 else slice(None)


def _with_either_bias(errors: Floats, middle: int) -> Floats:
    """The errors, and then the same with their median's sign turned.

    A model that was too low on the validation rows is as likely to be too high next: it has learnt from them.
    """
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a step with no known target
        bias = np.nanmedian(errors[..., middle : middle + 1], axis=0)
    return np.vstack([errors, errors - 2 * bias])


def _starting_quantiles(forecast: Forecast, spread: float) -> Floats:
    point = forecast.point[..., None]
    return point if forecast.quantiles is None else point + spread * (forecast.quantiles - point)


def _weights(errors: Floats, series: Ints) -> Floats:
    """[origins, targets]"""
    sizes = finite_mean(np.abs(errors), (1, 3))
    totals, counts = (sum_by_series(each, series) for each in (np.nan_to_num(sizes), ~np.isnan(sizes)))
    by_series = totals / np.maximum(counts, 1)
    return np.column_stack([fair_weights(each, LARGEST_SPREAD) for each in by_series.T])[series]
