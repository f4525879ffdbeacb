"""Regular closures: the times of the week at which there is never a value, such as nights or Sundays."""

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


def closed_steps(steps: Ints, per_day: int, exceptions: bool = True, risk: float = RISK) -> Flags:
    """[steps of a week] Which are closed, given the distinct steps with a value on a grid that has them all.

    `exceptions` allows a closed step to have had a value now and then.
    """
    closed = _closed(steps, 7 * per_day, exceptions, risk)
    # A few days show the opening hours, before there are weeks enough to show the closed days.
    return closed | np.tile(_closed(steps, per_day, False, risk), 7) if per_day > 1 else closed


def _closed(steps: Ints, cycle: int, exceptions: bool, risk: float) -> Flags:
    last, slots = steps.max(), steps % cycle
    # Cycles are counted back from the end. One without any value, as in an outage, tells nothing.
    cycles, age = occurring((last - steps) // cycle)
    chances = len(cycles) - (last - cycles[-1] * cycle - (last - np.arange(cycle)) % cycle < steps.min())
    counts, absent = np.bincount(slots, minlength=cycle), chances.copy()
    np.minimum.at(absent, slots, age)

    def presence(closed: Flags) -> float:
        return float((counts[~closed].sum() + 1) / (chances[~closed].sum() + 2))

    opened = np.bincount(slots[age < 2], minlength=cycle) == 2
    closed = ((counts <= EXCEPTIONAL * chances) & ~opened) | (absent >= SETTLED_WEEKS)
    if not exceptions or closed.all() or presence(closed) < REGULAR:
        closed = counts == 0
    # Neither outages that happen to overlap, nor values that are lost one by one, may explain a closure.
    times, lost = np.maximum(absent, chances - 3 * counts), 1 - presence(closed)
    closed &= (times >= 2) & (7 * lost**times < risk)
    for first, stop in spans_of(closed):
        closed[first:stop] = cycle * lost ** times[first:stop].sum() < risk
    return closed
