"""Rows that are regular in UTC, laid out by the local clock, so that a season back is the same local time."""

from dataclasses import dataclass, replace

import numpy as np

from crosscast.arrays import Flags, Ints
from crosscast.dataset.dataset import Dataset
from crosscast.dataset.grid import occurring


@dataclass(frozen=True, eq=False)
class WallClock:
    """The hour that the clocks skip has blank targets. The hour that they repeat keeps its first pass."""

    data: Dataset
    """On a grid with no time zone, whose step 0 is that of the real rows."""
    rows: Ints
    """[real rows] The row of `data` with the same local time."""
    seen: Ints
    """[real rows] The last row of `data` that is known by then. In a second pass it lies after `rows`."""
    sources: Ints
    """[rows of `data`] The real row that each holds; in a skipped hour, the one before it."""

    @classmethod
    def of(cls, data: Dataset) -> WallClock | None:
        """None where the rows keep to the local clock as they are, or it moves by part of a step."""
        if not data.grid.counts_in_utc:
            return None
        grid = replace(data.grid, timezone=None, first=str(data.grid.local(np.zeros(1, int))[0]))
        distinct, places = occurring(data.steps)
        times = data.grid.local(distinct)
        local = grid.steps(times)
        if np.array_equal(local, distinct) or (grid.stamps(local) != times).any():
            return None
        steps = local[places]
        apart = data.owners * np.int64(np.ptp(local) + 1)  # so that no series' maximum carries into the next
        latest = np.maximum.accumulate(steps + apart) - apart
        added = np.diff(latest, prepend=0)
        # A gap that is ignored gets no rows here either.
        added = np.where(np.diff(data.steps, prepend=0) == 1, added, np.minimum(added, 1))
        added[data.starts] = 1
        seen = np.cumsum(added) - 1
        kept = np.flatnonzero(added)
        sources = np.repeat(kept, np.diff(seen[kept], append=seen[-1] + 1))
        skipped = np.arange(len(sources)) - seen[sources]
        wall = replace(
            data,
            grid=grid,
            offsets=np.append(seen[data.starts], len(sources)),
            steps=steps[sources] + skipped,
            values=np.where(skipped[:, None] > 0, np.nan, data.values[sources]),
            recorded=None,
            covariates=tuple(
                each if each.role == "static" else replace(each, values=each.values[sources])
                for each in data.covariates
            ),
        )
        return cls(wall, seen - (latest - steps), seen, sources)

    @property
    def kept(self) -> Flags:
        """[real rows] Those that `data` holds: all but a second pass."""
        return self.sources[self.seen] == np.arange(len(self.seen))
