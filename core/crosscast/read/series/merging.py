"""Turns the rows that share a step into one value."""

from collections.abc import Iterator
from typing import Literal, NoReturn

import numpy as np

from crosscast.arrays import Floats, Ints
from crosscast.errors import UserError
from crosscast.read.cells import plural
from crosscast.read.parse.junk import second_table
from crosscast.read.parse.rows import Rows
from crosscast.read.parse.zones import in_repeated_hour
from crosscast.read.series.timeline import Timeline


class Merger:
    def __init__(self, rows: Rows, timeline: Timeline, positions: Ints, size: int) -> None:
        self.rows, self.timeline, self.positions, self.size = rows, timeline, positions, size
        self.present = np.zeros(size, bool)
        self.present[positions] = True
        self.extra = len(positions) - int(self.present.sum())
        self.averaged = 0

    def merge(self, values: Floats, how: Literal["auto", "sum", "mean", "last"], name: str) -> Floats:
        """One value for each row of the dataset; NaN where there is none."""
        merged = np.full(self.size, np.nan)
        if not self.extra:
            merged[self.positions] = values
            return merged
        known = np.flatnonzero(~np.isnan(values))
        if how == "last":
            codes, stamps = self.timeline.codes, self.timeline.stamps
            if codes is not None and stamps is not None:
                known = known[np.argsort(stamps[codes[known]], kind="stable")]
            latest = np.full(self.size, -1)
            np.maximum.at(latest, self.positions[known], np.arange(len(known)))
            merged[latest >= 0] = values[known[latest[latest >= 0]]]
            return merged
        positions, values = self.positions[known], values[known]
        merged[positions] = values
        counts, sums = np.bincount(positions, minlength=self.size), np.bincount(positions, values, self.size)
        if how == "sum":
            return np.where(counts > 0, sums, np.nan)
        differing = merged[positions] != values
        clashes = np.unique(positions[differing])
        if how == "auto" and len(clashes):
            self._allow_only_clock_changes(known[differing], counts, name)
            self.averaged = max(self.averaged, len(clashes))
        merged[clashes] = sums[clashes] / counts[clashes]
        return merged

    def without_overtaken_plans(self, covariate: Floats) -> Floats:
        """A row with a blank target is a plan, and gives way to a row of what happened at that step."""
        if not self.extra:
            return covariate
        observed, settled = self.rows.observed(), np.zeros(self.size, bool)
        settled[self.positions[observed & ~np.isnan(covariate)]] = True
        return np.where(settled[self.positions] & ~observed, np.nan, covariate)

    def notes(self, how: str) -> Iterator[str]:
        if self.averaged:
            steps = plural(self.averaged, "step")
            remedy = "" if self.timeline.grid.timezone else "; set `timezone` to keep both values"
            yield f"Averaged {steps} that a clock change repeats{remedy}."
        if how != "auto" and self.extra:
            rows = len(self.positions)
            yield f"Combined {rows:,} rows into {plural(rows - self.extra, 'step')} by their {how}."
        elif repeats := self.extra - self.averaged:
            yield f"Merged {plural(repeats, 'duplicate row')}."

    def _allow_only_clock_changes(self, clashing: Ints, counts: Ints, name: str) -> None:
        grid = self.timeline.grid
        excused = np.zeros(len(clashing), bool)
        if grid.within_day and not grid.counts_in_utc:
            wall = grid.stamps(self.timeline.steps[clashing])
            excused = in_repeated_hour(wall) & (counts[self.positions[clashing]] == 2)
        if not excused.all():
            self._refuse(int(clashing[excused.argmin()]), name)

    def _refuse(self, row: int, name: str) -> NoReturn:
        rows, grid = self.rows, self.timeline.grid
        values = rows.targets[name]
        sharing = (self.positions == self.positions[row]) & ~np.isnan(values)
        other = int((sharing & (values != values[row])).argmax())
        time = grid.times(self.timeline.steps[row : row + 1])[0]
        (file, one, headers), (same, another, _) = rows.source(row), rows.source(other)
        if between := [at for at in headers if file == same and min(one, another) < at < max(one, another)]:
            raise second_table(
                f"{file}, row {between[0]}", f"with the same header and other values for {time}"
            )
        by_file = " (`series: file` makes each file one)" if file != same else ""
        series = f" of {rows.names[rows.series[row]]}" if rows.names != ["all"] else ""
        raise UserError(
            f'"{name}" has different values for the {grid.frequency} step {time}'
            f"{series}: {values[row]:g} ({rows.where(row)}) and "
            f"{values[other]:g} ({rows.where(other)}). If the rows belong to different series, name the "
            f"columns that tell them apart in `series`{by_file}; to combine them, set "
            "`aggregate: sum`, mean, last or count.",
            "data.aggregate",
        )
