"""Settles whether 01/02/2020 is in January or in February."""

from collections.abc import Sequence

import numpy as np

from crosscast.dataset import Dataset
from crosscast.dataset.grid import DAY_TICKS, Stamps
from crosscast.errors import UserError
from crosscast.read.cells import distinct
from crosscast.read.table import Table
from crosscast.read.times.columns import Times
from crosscast.read.times.frequency import Spacing, infer_frequency
from crosscast.read.times.stamps import Spelled

FORMATS = {"dmy": "%d/%m/%Y", "mdy": "%m/%d/%Y", "ymd": "%y/%m/%d"}


def choose_orders(
    tables: Sequence[Table],
    times: Sequence[Times],
    names: list[str],
    saved: Dataset | None,
    usual: str | None,
) -> list[str]:
    """The reading to take for each table. `usual` is the `time_format` that `saved` was read with."""
    written = [each for each in times if "" not in each.readings]
    shared = [order for order in FORMATS if all(order in each.readings for each in written)]
    if not shared:
        pairs = zip(tables, times, strict=True)
        return [choose_orders([table], [each], names, saved, usual)[0] for table, each in pairs]
    if written and len(shared) > 1:
        stamps = {
            order: _all_stamps([each.readings.get(order) or each.readings[""] for each in times])
            for order in shared
        }
        if not all(_same(each, shared) for each in written):
            shared = _most_regular(stamps) if saved is None else _best_fitting(stamps, saved, usual)
            if len(shared) > 1:
                table = next(table for table, each in zip(tables, times, strict=True) if each is written[0])
                raise _ambiguous(table, names, shared)
    return ["" if "" in each.readings else shared[0] for each in times]


def _all_stamps(readings: list[Spelled]) -> Stamps:
    stamps = distinct(np.concatenate([each.wall for each in readings]))
    return stamps[~np.isnat(stamps)]


def _same(times: Times, orders: list[str]) -> bool:
    first, *others = (times.readings[order].wall.view(np.int64) for order in orders)
    return all(np.array_equal(first, other) for other in others)


def _most_regular(stamps: dict[str, Stamps]) -> list[str]:
    """The readings whose dates fill their own grid about as well as the best."""
    filled, steps = {}, {}
    for order, each in stamps.items():
        days = distinct(each.astype("M8[D]")).astype("M8[us]")
        frequency = infer_frequency(Spacing(days[:-1], days[1:]))
        steps[order] = frequency.ticks if frequency else DAY_TICKS
        # Hourly rows say that the days are neighbours, not the firsts of neighbouring months.
        steps[order] = DAY_TICKS if len(each) > 1.5 * len(days) else steps[order]
        filled[order] = min(1.0, len(days) / (np.ptp(days.view(np.int64)) / steps[order] + 1))
    best = max(filled.values())
    orders = [order for order in stamps if filled[order] > best / 1.5 or best < 0.3]
    # Two-digit years rarely come first; when they do, the other readings are yearly.
    others = [order for order in orders if order != "ymd"]
    if others and "ymd" in orders:
        return ["ymd"] if steps["ymd"] < min(steps[order] for order in others) / 100 else others
    return orders


def _best_fitting(stamps: dict[str, Stamps], saved: Dataset, usual: str | None) -> list[str]:
    """New rows carry on from the saved ones, or are spelled as they were, or at least lie on their grid."""
    grid, last = saved.grid, saved.last_step
    steps = {order: grid.steps(each) for order, each in stamps.items()}
    fitting = [
        order
        for order, each in stamps.items()
        if grid.within_day or np.array_equal(grid.stamps(steps[order]).astype("M8[D]"), each.astype("M8[D]"))
    ] or list(stamps)
    slack = DAY_TICKS // grid.size if grid.within_day else 0
    following = [
        order
        for order in fitting
        if abs(steps[order][0] - last - 1) <= slack
        and np.diff(steps[order]).max(initial=0) <= 1 + 4 * (slack or 1)
    ]
    as_before = [order for order in fitting if usual and usual.startswith(FORMATS[order][:2])]
    if len(following) == 1 or as_before:
        return following if len(following) == 1 else as_before
    return _most_regular({order: stamps[order] for order in fitting})


def _ambiguous(table: Table, names: list[str], orders: list[str]) -> UserError:
    example = " ".join(table.cell(name, len(table) - 1) for name in names)
    return UserError(
        f'the dates in {table.name}, such as "{example}", make sense both day first and month first. '
        f'Set `time_format: "{FORMATS[orders[0]]}"` or `time_format: "{FORMATS[orders[1]]}"`.',
        "data.time_format",
    )
