"""Regular closures: the times of the week at which there is no value, such as nights or Sundays."""

import numpy as np

from crosscast.arrays import Flags, Ints
from crosscast.dataset.grid import occurring, spans_of

EXCEPTIONAL = 0.2
"""A time that is open in no more than this share of the weeks is closed, with exceptions."""
SETTLED_WEEKS = 8
"""So is one that was open once, but not for this many weeks."""
REGULAR = 0.85
"""Both hold only where the other times have a value in this share of the weeks."""
RISK = 0.05
"""Of taking values that were lost by chance for a closure."""


def closed_steps(steps: Ints, per_day: int, most_lost: float, risk: float = RISK) -> Flags:
    """[steps of a week] Which are closed, given the distinct steps with a value on a grid that has them all.

    `most_lost` is the share of those steps that may lie at closed times.
    """
    closed = _closed(steps, 7 * per_day, most_lost, risk)
    # A few days show the opening hours, before there are weeks enough to show the closed days.
    return closed | np.tile(_closed(steps, per_day, 0, risk), 7) if per_day > 1 else closed


def _closed(steps: Ints, cycle: int, most_lost: float, risk: float) -> Flags:
    last, slots = steps.max(), steps % cycle
    # Cycles are counted back from the end. One without any value, as in an outage, tells nothing.
    cycles, age = occurring((last - steps) // cycle)
    chances = len(cycles) - (last - cycles[-1] * cycle - (last - np.arange(cycle)) % cycle < steps.min())
    counts, absent = np.bincount(slots, minlength=cycle), chances.copy()
    np.minimum.at(absent, slots, age)

    def lost(chosen: Flags) -> float:
        return float(1 - (counts[chosen].sum() + 1) / (chances[chosen].sum() + 2))

    just_opened = np.bincount(slots[age < 2], minlength=cycle) == 2
    rare = (counts <= EXCEPTIONAL * chances) & ~just_opened
    options = (rare | (absent >= SETTLED_WEEKS), rare)
    fitting = (
        each
        for each in options
        if counts[each].sum() <= most_lost * len(steps) and 1 - lost(~each) >= REGULAR
    )
    closed = next(fitting, counts == 0)
    # Neither outages that happen to overlap, nor a quiet hour's chance gaps, may explain a closure.
    times, usual = np.maximum(absent, chances - 3 * counts), lost(~closed)
    closed &= (times >= 2) & (7 * usual**times < risk)
    for first, stop in spans_of(closed):
        beside = [at for at in (first - 1, stop % cycle) if not closed[at]]
        nearby = max([usual, *(1 - counts[at] / max(chances[at], 1) for at in beside)])
        closed[first:stop] = cycle * min(nearby, 0.95) ** times[first:stop].sum() < risk
    return closed
