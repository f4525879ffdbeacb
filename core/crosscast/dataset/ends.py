"""Which series are live and which have ended, and the one date that the live ones are forecast from."""

from dataclasses import dataclass

import numpy as np

from crosscast.arrays import Flags, Ints, ranges
from crosscast.dataset.dataset import Dataset
from crosscast.dataset.grid import DAY, TimeGrid

FEWEST_LATE_STEPS = 3
LATE_DAYS, LATE_DAYS_WITHIN_DAY = 14, 7
PAUSE_FACTOR = 2
"""A series that has come back from a pause is given this many times as long to come back again."""
LATE_SOURCE_FACTOR = 6
"""Series that stop together are given this many times as long."""
MOST_BRIDGED_STEPS = 5_000


@dataclass(frozen=True, eq=False)
class Outlook:
    """What is forecast beyond the data. Each array holds rows of `data`, at most one of each series."""

    data: Dataset
    """With a horizon of rows after each origin, and after each series' last observation."""
    origins: Ints
    """The row after which each live series is forecast."""
    latest: Ints
    """For each origin, the row that a model starts from: an earlier one if the series is stale."""
    ended: Ints
    """The last observation of each series that has ended."""
    step: int
    """That of the origins; the latest of them where each series keeps its own end."""

    @classmethod
    def of(cls, data: Dataset, horizon: int, by: str, until: int | None = None, ahead: int = 0) -> Outlook:
        """`by` is `split.by`. With `until`, it is as if the data stopped at that step.

        `ahead` makes room for a forecast that is longer than the experiment's horizon.
        """
        shared, stops = by == "time" and data.grid.seconds is not None, data.observed[1]
        if until is not None:
            stops = np.minimum(data.rows_from(until + 1), stops)
        seen = data.hidden_from(stops) if shared and until is not None else data
        series = np.flatnonzero(stops > data.observed[0])
        latest = (seen.observed[1] if shared else stops)[series] - 1
        origins, live = latest, np.ones(len(series), bool)
        # Excluded values are bridged like missing ones, so that no forecast is dated before the data ends.
        cut = data.last_steps > data.steps[data.observed[1] - 1]
        ends = np.where(cut[series], data.last_steps[series], data.steps[latest])
        ends = ends if until is None else np.minimum(ends, until)
        end = int(ends.max()) if len(series) else 0
        if shared and len(series):
            live = _live(seen, series, ends, horizon)
            if until is not None and until <= min(data.last_step, end + MOST_BRIDGED_STEPS):
                end = until
            if (data.steps[latest] < end).any():
                origins = np.where(live, _rows_at(data, end)[series], latest)
        elif cut.any():
            own = data.last_steps
            own[series] = ends
            origins = _rows_at(data, own)[series]
        ahead = max(ahead, horizon)
        stops = np.maximum(data.stops, data.observed[1] + ahead)
        stops[series] = np.maximum(stops[series], origins + 1 + ahead)
        longer = data
        if not np.array_equal(stops, data.stops):
            longer = data.slices(np.arange(len(stops)), data.starts, stops)
        moved = (longer.starts - data.starts)[series]
        return cls(longer, (origins + moved)[live], (latest + moved)[live], (latest + moved)[~live], end)

    def select(self, series: Ints) -> Outlook:
        """For some of the series, in order. They keep the date that all of them gave."""
        data, places = self.data.select(series), np.full(len(self.data.series), -1)
        places[series] = np.arange(len(series))

        def own(rows: Ints) -> Ints:
            owners = self.data.series_of(rows)
            return (rows - self.data.starts[owners] + data.starts[places[owners]])[places[owners] >= 0]

        return Outlook(data, own(self.origins), own(self.latest), own(self.ended), self.step)


def common_end(data: Dataset) -> int:
    """The last step at which at least half the usual number of series are still running.

    Series that end while others begin, as products do, leave it at the end of the data.
    """
    return _common_end(*_spans(data, np.flatnonzero(data.observed[1] > data.observed[0])))[0]


def allowed_silence(grid: TimeGrid, horizon: int) -> int:
    """The steps without a value after which an established series is taken to have ended."""
    return max(FEWEST_LATE_STEPS, horizon, _outage_steps(grid) if grid.seconds else 0)


def _common_end(firsts: Ints, lasts: Ints) -> tuple[int, int]:
    """That step, and the usual number: of the series that run beside a typical row."""
    edges = np.union1d(firsts, lasts + 1)
    begun, over = (np.searchsorted(np.sort(each), edges[:-1], "right") for each in (firsts, lasts + 1))
    running = begun - over
    order = np.argsort(running)
    rows = np.cumsum((running * np.diff(edges))[order])
    usual = int(running[order[np.searchsorted(rows, rows[-1] / 2)]])
    return int(edges[1:][2 * running >= usual][-1] - 1), usual


def _live(data: Dataset, series: Ints, lasts: Ints, horizon: int) -> Flags:
    """Whether each series' silence at the end of the data is no longer than a live one's may be."""
    firsts = _spans(data, series)[0]
    end, late = lasts.max(), max(FEWEST_LATE_STEPS, horizon)
    outage = _outage_steps(data.grid)
    patience = np.maximum(late, np.minimum(outage, lasts - firsts + 1))
    if len(silent := np.flatnonzero(end - lasts > patience)):
        pauses = _longest_pauses(data, series[silent])
        patience[silent] = np.maximum(patience[silent], PAUSE_FACTOR * pauses)
    live = end - lasts <= patience
    if not live.all():
        # When most series stop together, it is their source that is late, and silence counts from there.
        # They are not bridged over more steps than they have covered, nor for ever.
        common, usual = _common_end(firsts, lasts)
        together = np.abs(common - lasts) <= patience
        if 2 * together.sum() > usual and end - common <= min(
            common - firsts.min(), LATE_SOURCE_FACTOR * allowed_silence(data.grid, horizon)
        ):
            live |= common - lasts <= patience
    return live & (end - lasts <= max(MOST_BRIDGED_STEPS, horizon))


def _outage_steps(grid: TimeGrid) -> int:
    assert grid.seconds
    return round((LATE_DAYS_WITHIN_DAY if grid.within_day else LATE_DAYS) * DAY / grid.seconds)


def _spans(data: Dataset, series: Ints) -> tuple[Ints, Ints]:
    """The steps of their first and last observations."""
    first, stop = data.observed
    return data.steps[first[series]].astype(np.int64), data.steps[stop[series] - 1].astype(np.int64)


def _longest_pauses(data: Dataset, series: Ints) -> Ints:
    """The most steps in a row that each has missed between two observations."""
    first, stop = (each[series] for each in data.observed)
    rows = ranges(first, stop)
    rows = rows[~np.isnan(data.values[rows]).all(axis=1)]
    pauses, starts = np.diff(data.steps[rows], prepend=0) - 1, np.searchsorted(rows, first)
    pauses[starts] = 0
    return np.maximum.reduceat(pauses, starts)


def _rows_at(data: Dataset, step: int | Ints) -> Ints:
    """Each series' last row up to its step, counting the blank ones that it would need to get there."""
    return data.rows_from(step + 1) - 1 + np.maximum(step - data.steps[data.stops - 1], 0)
