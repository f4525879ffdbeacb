"""The times of all the tables as one, with their spelling and zone settled."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from crosscast.arrays import Flags, Floats, Ints
from crosscast.dataset import Dataset, TimeGrid
from crosscast.dataset.grid import Stamps, parse_time, wall_clock
from crosscast.errors import UserError
from crosscast.experiment.schema import DataSettings
from crosscast.read.cells import in_order, join
from crosscast.read.parse.columns import Times
from crosscast.read.parse.stamps import to_ticks
from crosscast.read.parse.zones import zone_from_offsets
from crosscast.read.sniff.order import FORMATS, choose_orders
from crosscast.read.table import Table


@dataclass(frozen=True)
class Clock:
    """The distinct times of the rows, and each row's index into them."""

    codes: Ints
    wall: Stamps
    offsets: Floats
    """Seconds ahead of UTC; NaN where the stamp does not say."""
    counted: bool
    """The times are step numbers, which stand in `wall` as ticks."""
    time_format: str | None
    """What it takes to read new rows in the same way."""
    zone: str | None = None

    def local(self) -> Stamps:
        stated = ~np.isnan(self.offsets)
        if self.zone is None or not stated.any():
            return self.wall
        return np.where(stated, wall_clock(self.wall - to_ticks(self.offsets), self.zone), self.wall)

    def compact(self, keep: Flags | None = None) -> "Clock":
        """For these rows only, without the times that no row has."""
        codes = self.codes if keep is None else self.codes[keep]
        used = np.zeros(len(self.wall), bool)
        used[codes] = True
        renumbered = codes if used.all() else (np.cumsum(used, dtype=np.int32) - 1)[codes]
        return replace(self, codes=renumbered, wall=self.wall[used], offsets=self.offsets[used])

    def within_span(self, settings: DataSettings) -> Flags:
        """Which rows lie from `start` to `end`. An `end` that is a day or a month takes in all of it."""
        local = self.local()
        keep = np.ones(len(local), bool)
        if settings.start:
            keep &= local >= self._bound(settings.start, "data.start")
        if settings.end:
            keep &= local <= self._bound(settings.end, "data.end")
        if not keep.any():
            first, last = np.array([local.min(), local.max()]).astype(np.int64 if self.counted else "M8[m]")
            problem = f"no rows lie between `start` and `end`: the data runs from {first} to {last}."
            raise UserError(problem, "data.start" if settings.start else "data.end")
        return keep[self.codes]

    def _bound(self, text: str, key: str) -> np.datetime64:
        if self.counted:
            return np.datetime64(TimeGrid("row").first_step_from(text), "us")
        moment = parse_time(text, self.zone, key).tz_localize(None)
        if key == "data.end" and re.fullmatch(r"\d{4}([-/]?\d\d?){0,2}|\d{4}-?Q\d", text.strip()):
            moment = pd.Period(text).end_time.floor("us")
        return moment.to_datetime64().astype("M8[us]")


def settle_clock(
    tables: list[Table], times: list[Times], settings: DataSettings, saved: Dataset | None, notes: list[str]
) -> Clock:
    names, counted = list(settings.time or ()), times[0].counted
    expected = saved.grid.unit == "row" if saved else counted
    for table, each in zip(tables, times, strict=True):
        if each.counted != expected:
            kind, other = "step numbers" if expected else "dates", "the run" if saved else tables[0].name
            raise UserError(
                f'"{names[0]}" in {table.name} must hold {kind}, as it did in {other}.', "data.time"
            )
    orders = choose_orders(tables, times, names, saved, settings.time_format)
    spelled = [each.readings[order] for each, order in zip(times, orders, strict=True)]
    formats = {FORMATS.get(order) or each.time_format for each, order in zip(spelled, orders, strict=True)}
    starts = np.cumsum([0, *(len(each.wall) for each in spelled[:-1])]).tolist()
    clock = Clock(
        join(
            [each.codes + start if start else each.codes for each, start in zip(times, starts, strict=True)]
        ),
        join([each.wall for each in spelled]),
        join([np.full(len(each.wall), np.nan) if each.offsets is None else each.offsets for each in spelled]),
        counted,
        settings.time_format or (formats.pop() if len(formats) == 1 else None),
    ).compact()
    zone = saved.grid.timezone if saved else settings.timezone or times[0].timezone
    if not np.isnan(clock.offsets).all():
        return replace(
            clock, zone=zone if zone or saved else zone_from_offsets(clock.wall, clock.offsets, notes)
        )
    return replace(clock, wall=clock.wall if counted else _with_days_ending(clock, notes), zone=zone)


def _with_days_ending(clock: Clock, notes: list[str]) -> Stamps:
    """Meters may run a day from 01:00 to 00:00 under one date. The order of the rows shows it."""
    wall = clock.wall
    midnight = wall == wall.astype("M8[D]")
    # Within a single day, the first series may only lack its midnight.
    if midnight.mean() >= 0.1 or not (midnight.sum() > 1 or midnight[clock.codes[[0, -1]]].any()):
        return wall
    moved = wall + midnight * np.timedelta64(1, "D")
    if in_order(wall) or not in_order(moved):
        return wall
    notes.append("Each day's rows end with 00:00, so that is read as 24:00.")
    return moved
