"""Slips that show only once every row has its series and its step."""

from itertools import pairwise

import numpy as np
import pandas as pd

from crosscast.arrays import Ints
from crosscast.dataset.grid import DAY, occurring
from crosscast.dataset.names import Key
from crosscast.errors import UserError
from crosscast.read.parse.labels import plain_spelling
from crosscast.read.parse.rows import Rows
from crosscast.read.series.timeline import Timeline


def refuse_strays(timeline: Timeline, rows: Rows, saved_steps: Ints | None) -> None:
    """A few rows that lie a year or so beyond all the others have a mistyped year. A plan may lie there."""
    grid, steps = timeline.grid, timeline.steps
    if timeline.stamps is None or grid.seconds is None:
        return
    taken = grid.steps(timeline.stamps)
    taken, _ = occurring(taken if saved_steps is None else np.concatenate([taken, saved_steps]))
    if len(taken) < 4:
        return
    few = max(1, min(len(taken) // 100, 5)) + (len(taken) > 50)
    core = taken[few:-few]
    gaps = np.diff(taken)
    far = max(300 * DAY / grid.seconds, 20 * np.median(gaps))
    # Records often start sparse, so an early row must also be further off than the others span.
    strays = [*taken[:few][gaps[:few] > max(far, np.ptp(core))], *taken[-few:][gaps[-few:] > far]]
    if strays and (astray := np.isin(steps, strays) & rows.observed()).any():
        row = astray.argmax()
        stray, middle = grid.times(np.array([steps[row], core[len(core) // 2]]))
        raise UserError(
            f"{rows.where(row)} is dated {stray}, far from the other rows, which are around "
            f"{middle:%Y-%m}. Correct the date, or leave it out with `start` or `end`.",
            "data.time",
        )


def refuse_respelled(rows: Rows, steps: Ints) -> None:
    """A series whose twin takes over at the next step, as 7 from 007, has only been respelled."""
    twins: dict[Key, list[int]] = {}
    for number, key in enumerate(rows.keys):
        plain = tuple(plain_spelling(part).removesuffix(".0").lstrip("0") for part in key)
        twins.setdefault(plain, []).append(number)
    if len(twins) == len(rows.keys):
        return
    by_series = pd.Series(steps).groupby(rows.series)
    first, last = by_series.min().to_dict(), by_series.max().to_dict()
    pairs = [pair for each in twins.values() for pair in pairwise(sorted(each, key=first.__getitem__))]
    pauses = [first[later] - last[earlier] for earlier, later in pairs]
    # Twins that live side by side show that spelling matters in these ids.
    if min(pauses) == 1:
        earlier, later = pairs[pauses.index(1)]
        old, new = rows.names[earlier], rows.names[later]
        problem = f'the series "{new}" begins after "{old}" has ended. Spell a series in one way.'
        raise UserError(f"{rows.where((rows.series == later).argmax())}: {problem}", "data.series")
