"""Settles whether 01/02/2020 is in January or in February."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from crosscast.dataset import Dataset
from crosscast.dataset.grid import DAY_TICKS, Stamps
from crosscast.errors import UserError
from crosscast.read.cells import distinct, in_order
from crosscast.read.parse.columns import Times
from crosscast.read.parse.stamps import Spelled
from crosscast.read.series.frequency import Spacing, infer_frequency
from crosscast.read.table import Table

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
    if not _agree(written, shared):
        stamps = {
            order: _all_stamps([each.readings.get(order) or each.readings[""] for each in times])
            for order in shared
        }
        shared = _most_regular(stamps) if saved is None else _best_fitting(stamps, saved, usual)
        if not _agree(written, shared):
            table = next(table for table, each in zip(tables, times, strict=True) if each is written[0])
            raise _ambiguous(table, names, shared)
    return ["" if "" in each.readings else shared[0] for each in times]


def _all_stamps(readings: list[Spelled]) -> Stamps:
    """Each once, in the order of the rows."""
    stamps = pd.unique(np.concatenate([each.wall for each in readings]))
    return stamps[~np.isnat(stamps)]


def _agree(times: list[Times], orders: list[str]) -> bool:
    """Whether these orders all give the same dates, as they do when the month is a word."""
    return all(
        np.array_equal(each.readings[order].wall, each.readings[orders[0]].wall, equal_nan=True)
        for each in times
        for order in orders[1:]
    )


def _most_regular(stamps: dict[str, Stamps]) -> list[str]:
    """The readings whose dates fill their own grid about as well as the best."""
    filled, steps = {}, {}
    for order, each in stamps.items():
        days = distinct(each.astype("M8[D]")).astype("M8[us]")
        frequency = infer_frequency(Spacing(days[:-1], days[1:]))
        # Hourly rows say that the days are neighbours, not the firsts of neighbouring months.
        steps[order] = frequency.ticks if frequency and len(each) <= 1.5 * len(days) else DAY_TICKS
        filled[order] = min(1.0, len(days) / (np.ptp(days.view(np.int64)) / steps[order] + 1))
    best = max(filled.values())
    orders = [order for order in stamps if filled[order] > best / 1.5 or best < 0.3]
    others = [order for order in orders if order != "ymd"]
    if not others or "ymd" not in orders:
        return orders
    # 05-01-01, 06-01-01 ... are days or years. Years would begin with a month, or end with a quarter.
    finest = min(orders, key=steps.__getitem__)
    if yearly := [pd.DatetimeIndex(stamps[each]) for each in orders if steps[each] > 100 * steps[finest]]:
        if any((each.is_month_start | each.is_quarter_end).all() for each in yearly):
            return orders
        return ["ymd"] if finest == "ymd" else others
    # Two-digit years rarely come first. They do if only that puts the rows in order, with no more gaps.
    ordered = [order for order in orders if in_order(stamps[order])]
    return ordered if ordered == ["ymd"] and filled["ymd"] > 0.99 * best else others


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
        if abs(steps[order].min() - last - 1) <= slack
        and np.diff(np.sort(steps[order])).max(initial=0) <= 1 + 4 * (slack or 1)
    ]
    as_before = [order for order in fitting if usual and usual.startswith(FORMATS[order][:2])]
    if len(following) == 1 or as_before:
        return following if len(following) == 1 else as_before
    return _most_regular({order: stamps[order] for order in fitting})


def _ambiguous(table: Table, names: list[str], orders: list[str]) -> UserError:
    example = " ".join(table.cell(name, len(table) - 1) for name in names)
    return UserError(
        f'the dates in {table.name}, such as "{example}", make sense with day, month and year in two orders. '
        f'Set `time_format: "{FORMATS[orders[0]]}"` or `time_format: "{FORMATS[orders[-1]]}"`.',
        "data.time_format",
    )
