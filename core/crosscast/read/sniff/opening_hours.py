"""The open steps of a grid: as `data.open` states them, or as the rows show them."""

import re
from dataclasses import replace
from itertools import groupby

import numpy as np

from crosscast.arrays import Flags, Ints
from crosscast.dataset import Dataset
from crosscast.dataset.grid import DAY_TICKS, WEEK_TICKS, Spans, Stamps, TimeGrid, occurring, spans_of
from crosscast.errors import UserError
from crosscast.read.sniff.closures import RISK, SETTLED_WEEKS, closed_steps
from crosscast.read.sniff.frequency import SECOND
from crosscast.read.sniff.gridding import MONDAY

MOST_LEFT_OUT = 0.02
"""The share of the rows that may lie at times which the grid does not have."""
DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")

_DAY = rf"({'|'.join(DAYS)})[a-z]*"
_CLOCK = r"((?:[01]?\d|2[0-4])(?::[0-5]\d){0,2})"


def can_close(grid: TimeGrid) -> bool:
    return grid.unit == "tick" and grid.size >= SECOND and DAY_TICKS % grid.size == 0


def with_found_hours(grid: TimeGrid, stamps: Stamps, exceptions: bool) -> TimeGrid:
    """`grid` is on the wall clock, and `stamps` are the times that have a value."""
    if not can_close(grid) or len(stamps) < 2:
        return grid
    steps, _ = occurring(grid.steps(stamps))
    closed = closed_steps(steps, DAY_TICKS // grid.size, MOST_LEFT_OUT * exceptions)
    # One weekend is enough to show the commonest working week.
    weekend = _week(grid) >= 5 * DAY_TICKS
    if grid.within_day and np.ptp(steps) >= len(closed) and not weekend[steps % len(closed)].any():
        closed |= weekend
    return _with_open(grid, ~closed)


def own_closures(data: Dataset) -> dict[str, Spans]:
    """`Dataset.closures`, as the rows show them."""
    grid, (first, stop) = data.grid, data.observed
    if not can_close(grid):
        return {}
    seen: Flags = np.logical_or.reduce(~np.isnan(data.values.T))
    weekly = len(grid.slots) or WEEK_TICKS // grid.size
    last = data.steps[stop - 1]
    since = np.maximum(last - SETTLED_WEEKS * weekly, data.steps[first])
    if seen.all() and (last - data.steps[first] < stop - first).all():
        return {}
    steps, places = occurring(data.steps)
    local, per_day, found = grid.clock_steps(steps), DAY_TICKS // grid.size, {}
    in_use, recent = np.unique(local % (7 * per_day)), seen & (data.steps > since[data.owners])
    # Only a series that has lately missed some time of the week in half the weeks is worth a closer look.
    pairs, counts = np.unique(
        data.owners[recent] * np.int64(7 * per_day) + local[places[recent]] % (7 * per_day),
        return_counts=True,
    )
    owners = pairs // (7 * per_day)
    usual = np.bincount(owners[2 * counts * weekly > (last - since)[owners]], minlength=len(last))
    lacking = np.flatnonzero(usual < len(in_use))
    for series in lacking:
        rows = slice(first[series], stop[series])
        closed = closed_steps(np.unique(local[places[rows][seen[rows]]]), per_day, 1, risk=RISK / len(last))
        if closed[in_use].any():
            found[data.series[series]] = spans_of(closed)
    return found


def with_stated_hours(grid: TimeGrid, hours: list[str]) -> TimeGrid:
    if grid.open or not can_close(grid):
        problem = f"opening hours need steps that divide a day, such as h or D; these are {grid.frequency}."
        raise UserError(problem, "data.open")
    return _with_open(grid, within_hours(_week(grid), grid, hours, "data.open"))


def within_hours(week: Ints, grid: TimeGrid, hours: list[str], key: str) -> Flags:
    """Whether each step lies in these days and hours. `week` has its ticks from Monday 00:00."""
    inside = np.zeros(len(week), bool)
    for text in hours:
        days, spans = _parse(text, key)
        if spans and not grid.within_day:
            raise UserError(f'the steps are whole days, so "{text}" can name only days.', key)
        for start, stop in spans or [(0, DAY_TICKS)]:
            length = (stop - start) % DAY_TICKS or DAY_TICKS
            for day in days:
                early = start % grid.size
                inside |= (week - day * DAY_TICKS - start + early) % WEEK_TICKS < length + early
    return inside


def describe_hours(grid: TimeGrid) -> list[str]:
    """As `data.open` would state them; nothing for a grid that is always open, or whose frequency tells."""
    if not grid.cycle or grid.frequency.endswith("B"):
        return []
    times = np.sort(_week(grid)[grid.slots])

    def hours(day: int) -> str | None:
        own = times[times // DAY_TICKS == day] % DAY_TICKS
        runs = (
            np.split(own, np.flatnonzero(np.diff(own) > grid.size) + 1)
            if grid.within_day and len(own)
            else []
        )
        spans = (f" {_clock(run[0])}-{_clock(min(run[-1] + grid.size, DAY_TICKS))}" for run in runs)
        return "".join(spans) if len(own) else None

    alike = ((text, list(days)) for text, days in groupby(range(7), hours))
    return [
        "-".join(dict.fromkeys([DAYS[days[0]], DAYS[days[-1]]])) + text
        for text, days in alike
        if text is not None
    ]


def _week(grid: TimeGrid) -> Ints:
    """For a week of steps from the first, open or closed: the ticks from Monday 00:00 to each one's stamp."""
    first = np.datetime64(grid.first, "us").astype(np.int64)
    return (first - MONDAY + np.arange(0, WEEK_TICKS, grid.size)) % WEEK_TICKS


def _with_open(grid: TimeGrid, is_open: Flags) -> TimeGrid:
    if is_open.all():
        return grid
    if not is_open.any():
        raise UserError("no step lies within these hours.", "data.open")
    first = np.flatnonzero(is_open)[:1]
    spans = spans_of(np.roll(is_open, -first))
    return replace(grid, first=str(grid.stamps(first)[0]), open=spans, cycle=len(is_open))


def _parse(text: str, key: str) -> tuple[list[int], list[tuple[int, int]]]:
    """The days, and the ticks from midnight at which they open and close."""
    days, spans = [], []
    for word in re.sub(r"\s*[-–]\s*", "-", text).replace(",", " ").split() or [""]:
        if match := re.fullmatch(f"{_DAY}(?:-{_DAY})?", word.title()):
            first, last = DAYS.index(match[1]), DAYS.index(match[2] or match[1])
            days += [(first + later) % 7 for later in range((last - first) % 7 + 1)]
        elif match := re.fullmatch(f"{_CLOCK}-{_CLOCK}", word):
            spans.append((_ticks(match[1]), _ticks(match[2])))
        else:
            raise UserError(f'"{text}" is not days and hours, such as "Mon-Fri 08:00-18:00".', key)
    return days or list(range(7)), spans


def _ticks(clock: str) -> int:
    return sum(
        int(part) * scale * SECOND for part, scale in zip(clock.split(":"), (3600, 60, 1), strict=False)
    )


def _clock(ticks: int) -> str:
    minutes, seconds = divmod(int(ticks) // SECOND, 60)
    return f"{minutes // 60:02}:{minutes % 60:02}" + f":{seconds:02}" * (seconds > 0)
