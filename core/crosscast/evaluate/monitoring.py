"""Watches forecasts in use: alerts on what arrives, and whether the backtest's accuracy still holds."""

from collections.abc import Iterator
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from crosscast.arrays import Flags, Floats
from crosscast.dataset import Dataset, TimeGrid
from crosscast.dataset.grid import DAY
from crosscast.evaluate.alerts import Alert
from crosscast.forecast.forecast import Forecast
from crosscast.forecast.scoring import Grouping, Targets, score
from crosscast.forecast.steps.calibrate import stillness, typical_change
from crosscast.metrics import Metric
from crosscast.metrics.metric import as_loss
from crosscast.split import Fold

FAR = 5.0
"""Standard deviations from the forecast."""
LOOK_BACK = 100
FEWEST_STUCK_ROWS, FEWEST_RUNS = 6, 12
FEWEST_TIMES, JUDGED_TIMES, KEPT_TIMES = 4, 8, 2_000
FEWEST_PHASES = 0.7
"""The share of the times of a day, or days of a week, that a judgement needs."""
WORSE_THAN_BACKTEST, WORSE_THAN_BASELINE, STANDARD_ERRORS = 0.25, 0.05, 2.0


def surprises(data: Dataset, forecast: Forecast, new: Flags) -> Iterator[Alert]:
    """The values in these rows that lie far outside the latest forecast that was issued for them."""
    ahead = data.ahead(forecast.origins, forecast.horizon)
    step, window = np.nonzero(new[ahead].T)
    rows, nearest = np.unique(ahead[window, step], return_index=True)
    if not len(rows):
        return
    cells, actual = (window[nearest], step[nearest]), data.actual[rows]
    origins, places = np.unique(forecast.origins[cells[0]], return_inverse=True)
    change, still, low, high = _habits(data, origins)[:, places]
    point = forecast.point[cells]
    deviation, outside = change * np.sqrt(cells[1] + 1)[:, None], np.ones(point.shape, bool)
    if forecast.quantiles is not None and len(forecast.levels) > 1:
        quantiles, normal = forecast.quantiles[cells], NormalDist().inv_cdf
        width = (quantiles[..., -1] - quantiles[..., 0]) / (
            normal(forecast.levels[-1]) - normal(forecast.levels[0])
        )
        deviation, outside = (
            np.maximum(width, change),
            (actual < quantiles[..., 0]) | (actual > quantiles[..., -1]),
        )
    # In a series that seldom moves, every move is many times the typical one.
    outside &= (still == 0) | (actual < low) | (actual > high)
    for place, target in np.argwhere(outside & (np.abs(actual - point) > FAR * deviation)):
        values = f"{actual[place, target]:,.6g}, far from its forecast of {point[place, target]:,.4g}"
        name, time = data.series[data.series_of(rows[place])], int(data.steps[rows[place]])
        yield Alert(name, time, "outside_forecast", f"{data.targets[target]} is {values}")


def _habits(data: Dataset, origins: np.ndarray) -> Floats:
    """[4, origins, targets] The typical change, the stillness, and the lowest and highest value lately."""
    series, season = data.series_of(origins), data.grid.season
    own = data.slices(series, np.maximum(data.starts[series], origins - LOOK_BACK - 2 * season), origins + 1)
    found = np.empty((4, len(origins), len(data.targets)))
    for at, history in own.histories(own.stops - 1):
        found[:, at] = np.array([typical_change(history, season), stillness(history), *history.extremes()])[
            :, :, 0
        ]
    return found


def stuck_alerts(data: Dataset, new: Flags) -> Iterator[Alert]:
    """Series whose new rows have held one value for twice as long as all but two earlier rests.

    The forecast waits two weeks before it follows such a value, but someone should look much sooner.
    """
    rows = np.flatnonzero(new)
    series = data.series_of(rows)
    latest = data.values[np.maximum(rows[:, None] - np.arange(FEWEST_STUCK_ROWS), data.starts[series, None])]
    places, targets = np.nonzero((latest == latest[:, :1]).all(axis=1))
    for own, target in sorted(set(zip(series[places].tolist(), targets.tolist(), strict=True))):
        rows = np.arange(data.starts[own], data.stops[own])
        rows = rows[~np.isnan(data.values[rows, target])]
        values = data.values[rows, target]
        starts = np.flatnonzero(np.diff(values, prepend=np.nan))
        lengths = np.diff(starts, append=len(rows))
        touched = np.logical_or.reduceat(new[rows], starts)
        for run in np.flatnonzero(touched & (lengths >= FEWEST_STUCK_ROWS)):
            if run >= FEWEST_RUNS and lengths[run] >= 2 * np.sort(lengths[:run])[-3]:
                detail = (
                    f"{data.targets[target]} stayed at {values[starts[run]]:,.6g} for {lengths[run]:,} steps"
                )
                yield Alert(data.series[own], int(data.steps[rows[starts[run]]]), "stuck", detail)


class Record(NamedTuple):
    """A model's score at each time that it has forecast."""

    steps: np.ndarray
    totals: Floats
    """[times, any] The number of targets, and then the sum of each of the metric's terms."""

    @classmethod
    def of(cls, data: Dataset, forecast: Forecast, metric: Metric) -> Record:
        rows = data.ahead(forecast.origins, forecast.horizon)
        steps = np.unique(data.steps[rows])
        if not len(steps):
            return cls.empty()
        by = Grouping(
            len(steps), lambda origins: np.searchsorted(steps, data.steps[data.ahead(origins, rows.shape[1])])
        )
        stops = data.observed[1]
        fold = Fold(data.remembered(np.arange(len(stops)), stops), stops, stops, stops)
        targets = Targets(data, fold, forecast.origins, forecast.horizon)
        found = score(forecast, targets, {"": metric}, by)[""]
        counts, *sums = (each.sum(axis=(0, 2)) for each in (found.counts, *found.sums))
        totals = np.column_stack([counts, *([counts * found.by_group] if metric.per_series else sums)])
        return cls(steps[counts > 0], totals[counts > 0])

    @classmethod
    def empty(cls) -> Record:
        return cls(np.zeros(0, np.int64), np.zeros((0, 0)))

    def then(self, later: Record, after: int) -> Record:
        """Its own times up to the step `after`, and the later ones of the other."""
        pieces = [
            each
            for each in (self.take(self.steps <= after), later.take(later.steps > after))
            if len(each.steps)
        ]
        if not pieces:
            return self.empty()
        return Record(*(np.concatenate(each)[-KEPT_TIMES:] for each in zip(*pieces, strict=True)))

    def take(self, chosen: Flags) -> Record:
        return Record(self.steps[chosen], self.totals[chosen])

    def by_time(self, metric: Metric) -> Floats:
        counts, *sums = self.totals.T
        with np.errstate(all="ignore"):
            return sums[0] / counts if metric.per_series else metric.finish(*(each / counts for each in sums))

    def overall(self, metric: Metric) -> float:
        return float(Record(self.steps[:1], self.totals.sum(axis=0, keepdims=True)).by_time(metric)[0])


class Standing(NamedTuple):
    """How a model has done lately, by the run's first metric. NaN where there is nothing to go by."""

    times: int
    score: float
    backtest: float
    baseline: float
    judged: bool
    """Whether these times are enough to tell."""
    behind_backtest: bool
    behind_baseline: bool


def standing(
    own: Record, baseline: Record | None, backtest: float, metric: Metric, grid: TimeGrid
) -> Standing:
    """Over the last few times, and at least a day or week of them, so that no rush hour decides."""
    if not len(own.steps):
        return Standing(0, np.nan, backtest, np.nan, False, False, False)
    cycle = grid.season if grid.season * (grid.seconds or 0) < 8 * DAY else 1
    own = own.take(own.steps >= own.steps[-max(JUDGED_TIMES, cycle) :][0])
    judged = len(own.steps) >= FEWEST_TIMES and len(np.unique(own.steps % cycle)) >= FEWEST_PHASES * cycle
    rival = baseline and baseline.take(np.isin(baseline.steps, own.steps))

    def behind(others: Floats | float, other: float, margin: float) -> bool:
        gaps = as_loss(own.by_time(metric), metric.better) - as_loss(others, metric.better)
        gap = as_loss(own.overall(metric), metric.better) - as_loss(other, metric.better)
        gaps = gaps[np.isfinite(gaps)]
        if not (judged and len(gaps) > 1 and gap > margin * abs(other)):
            return False
        return bool(gaps.mean() >= STANDARD_ERRORS * gaps.std(ddof=1) / np.sqrt(len(gaps)))

    other, beaten = np.nan, False
    if rival and len(rival.steps) == len(own.steps):
        other = rival.overall(metric)
        beaten = behind(rival.by_time(metric), other, WORSE_THAN_BASELINE)
    fallen = behind(backtest, backtest, WORSE_THAN_BACKTEST)
    return Standing(len(own.steps), own.overall(metric), backtest, other, bool(judged), fallen, beaten)
