"""Finds spikes, changes of level, stuck values and launches. A row is judged only by those before it."""

from typing import NamedTuple

import numpy as np

from crosscast.arrays import Flags, Floats
from crosscast.dataset import TimeGrid
from crosscast.dataset.grid import DAY
from crosscast.dataset.stack import SeriesStack

BLOCK, BLOCKS = 8, 12
"""A row's usual range comes from this many blocks of this many rows before it."""
CONFIRMING_ROWS = 3
# Distances from the usual range, in widths of that range. A wild row's is also in multiples of the level.
NEW_LEVEL, SUSPECT, WILD, WILD_LEVELS = 1.0, 2.0, 100.0, 9.0
SEASON_SLACK = (-1, 0, 1, 2)
"""A yearly peak moves by a day or two against 364 days."""
FEWEST_STUCK_ROWS, FEWEST_CHANGES = 8, 12
FEWEST_LEADING_ZEROS = 8


class Findings(NamedTuple):
    """Each is [series, rows, targets]."""

    suspect: Flags
    """The latest value is outside the usual range, and too new to be a change of level."""
    wild: Flags
    """So far outside that it should be neither read nor learnt from."""
    level_change: Floats
    """The rows since a recent, confirmed change of level, negative after a fall; else 0."""
    stuck: Flags


def find_outliers(stack: SeriesStack) -> Findings:
    values, filled = stack.values, stack.fill_forward(stack.values)
    previous = [stack.earlier(filled, steps) for steps in (1, 2)]
    # A range is not left by a row that the two before it agree with.
    high = np.maximum(_usual_high(stack, values), np.fmin(*previous))
    low = np.minimum(-_usual_high(stack, -values), np.fmax(*previous))
    nothing = np.nan_to_num(values) * 0.0
    if not stack.any(np.maximum(values - high, low - values) > NEW_LEVEL * (high - low)):
        return Findings(nothing > 0, nothing > 0, nothing, _stuck(stack, previous[0]))

    for steps in sorted({season + slack for season in stack.grid.seasons for slack in SEASON_SLACK}):
        if steps >= CONFIRMING_ROWS:  # nor by a peak that came a season ago too
            then = stack.earlier(values, steps)
            high, low = np.where(then > high, then, high), np.where(then < low, then, low)
    level = np.maximum(np.abs(high), np.abs(low))
    width = np.where(high > low, high - low, 0.1 * level)
    # After nothing but zeros there is no telling what is large.
    distance = np.where(level > 0, np.maximum(values - high, low - values), 0)
    suspect = np.where(np.isnan(values), np.nan, np.where(distance > SUSPECT * width, 1, nothing))
    wild = distance > np.minimum(WILD * width, WILD_LEVELS * np.maximum(width, level))
    change = _level_change(stack, previous, low, high, width)
    return Findings(stack.fill_forward(suspect) > 0, wild, change, _stuck(stack, previous[0]))


def find_launch(stack: SeriesStack) -> tuple[Flags, Flags]:
    """[series, rows, 1] The rows before a series' first value other than 0; and those after its launch.

    It is launched once that value has ended a long run of zeros, and the next ones are not 0 either.
    """
    values = stack.values
    size = np.max(np.where(np.isnan(values), -1, np.abs(values)), 2, keepdims=True)
    zeros, others = np.cumsum(size == 0, axis=1), np.cumsum(size > 0, axis=1)
    leading = np.cumsum((size == 0) & (others == 0), axis=1)
    confirmed = (others == CONFIRMING_ROWS) & (zeros == leading) & (leading >= FEWEST_LEADING_ZEROS)
    return others == 0, np.cumsum(confirmed, axis=1) > 0


def rows_to_settle(grid: TimeGrid) -> int:
    """For how many rows a change of level counts as recent: until a model's lags have passed it."""
    return min(max(8 * grid.season, 28), 30_000) if (grid.seconds or 0) < 7 * DAY else 28


def _usual_high(stack: SeriesStack, values: Floats) -> Floats:
    """The third highest of the blocks' maxima, so that a spike or two do not raise it. NaN at the start."""
    firsts = stack.rows[::BLOCK]
    maxima = values[:, firsts]
    for steps in range(1, BLOCK):
        maxima = np.fmax(maxima, values[:, np.minimum(firsts + steps, stack.rows[-1:])])
    first = second = third = np.nan_to_num(maxima) * 0.0 - np.inf
    count = np.nan_to_num(maxima) * 0.0
    for blocks in range(1, BLOCKS + 1):
        block = stack.earlier(maxima, blocks)
        count, block = np.where(np.isnan(block), count, count + 1), np.where(np.isnan(block), -np.inf, block)
        third = np.maximum(third, np.minimum(second, block))
        second = np.maximum(second, np.minimum(first, block))
        first = np.maximum(first, block)
    high = np.where(count >= 7, third, np.where(count >= 4, second, np.where(count > 0, first, np.nan)))
    return stack.fill_forward(high)[:, stack.rows // BLOCK]


def _level_change(
    stack: SeriesStack, previous: list[Floats], low: Floats, high: Floats, width: Floats
) -> Floats:
    """Three rows in a row, all on one side of the range that was usual before the first of them.

    It holds until a row returns to that range. A series that has once returned so has bursts, and its later
    ones are left to the model.
    """
    values, rows = stack.values, stack.rows[:, None]
    low, high, width = (stack.earlier(each, CONFIRMING_ROWS - 1) for each in (low, high, width))
    rise = np.minimum(values, np.minimum(*previous)) > high + NEW_LEVEL * width
    fall = np.maximum(values, np.maximum(*previous)) < low - NEW_LEVEL * width
    zero = np.nan_to_num(values) * 0.0
    direction = np.where(rise, 1, np.where(fall, -1, zero))
    starts = (np.abs(direction) > 0) & ~(stack.earlier(direction, 1) == direction)

    def at_start(x: Floats) -> Floats:
        return stack.fill_forward(np.where(starts, x, np.nan))

    side, age = at_start(direction), rows - at_start(rows + zero) + CONFIRMING_ROWS
    recent = age <= rows_to_settle(stack.grid)
    returned = recent & (side * (values - at_start(np.where(rise, high, low))) <= 0)
    return np.where(recent & (np.cumsum(returned, axis=1) == 0), side * age, 0)


def _stuck(stack: SeriesStack, previous: Floats) -> Flags:
    """One value for at least two weeks and 8 rows, and for twice as long as the series ever rested before."""
    values, repeats = stack.values, stack.values == previous
    fewest = max(FEWEST_STUCK_ROWS, round(14 * DAY / (stack.grid.seconds or DAY / 2)))
    if not stack.any(repeats):
        return repeats
    moved, count = np.abs(values - previous) > 0, np.cumsum(repeats, axis=1).astype(np.float64)

    def at_last_move(x: Floats) -> Floats:
        return np.nan_to_num(stack.fill_forward(np.where(moved, x, np.nan)))

    length, moves = count - at_last_move(count) + 1, np.cumsum(moved, axis=1)
    if not stack.any(length >= fewest):
        return length >= fewest
    stuck = (moves == 0) & (length >= fewest)
    for long in fewest, 2 * fewest, 4 * fewest, 8 * fewest:
        rests = np.cumsum((moves > 0) & (2 * length >= long), axis=1).astype(np.float64)
        stuck = stuck | ((length >= long) & (moves >= FEWEST_CHANGES) & (at_last_move(rests) == 0))
    for season in stack.grid.seasons[-1:]:  # an off-season, after which it came back last time
        resting = (stack.earlier(values, season) == values) & (length < season)
        stuck = stuck & ~resting
    return stuck
