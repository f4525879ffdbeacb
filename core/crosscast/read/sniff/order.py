"""Settles whether 01/02/2020 is in January or in February."""

import numpy as np
import pandas as pd

from crosscast.dataset import Dataset
from crosscast.dataset.grid import DAY, DAY_TICKS, Stamps
from crosscast.errors import UserError
from crosscast.read.cells import distinct, in_order
from crosscast.read.parse.times import parse_times
from crosscast.read.sniff.frequency import Spacing, infer_frequency
from crosscast.read.specification import ORDERS, TimeFormat
from crosscast.read.table import Table


def choose_orders(
    tables: list[Table], options: list[list[TimeFormat]], saved: Dataset | None, usual: str | None
) -> list[TimeFormat]:
    """One of each table's options. `usual` is the `time_format` that `saved` was read with."""
    by_order = [{form.order: form for form in each} for each in options]
    shared = [order for order in ORDERS if all(order in each or "" in each for each in by_order)]
    if not shared:
        return [
            choose_orders([table], [each], saved, usual)[0]
            for table, each in zip(tables, options, strict=True)
        ]
    forms = {order: [each.get(order) or each[""] for each in by_order] for order in shared}
    if all(len(each) == 1 for each in options):
        return forms[shared[0]]
    stamps = {order: _all_stamps(tables, each) for order, each in forms.items()}

    def agree(orders: list[str]) -> bool:
        """As they do when the month is a word."""
        return all(np.array_equal(stamps[order], stamps[orders[0]]) for order in orders)

    if not agree(shared):
        shared = _most_regular(stamps) if saved is None else _best_fitting(stamps, saved, usual)
    if not agree(shared):
        table, each = next(pair for pair in zip(tables, options, strict=True) if len(pair[1]) > 1)
        raise _ambiguous(table, each[0], shared)
    return forms[shared[0]]


def _all_stamps(tables: list[Table], forms: list[TimeFormat]) -> Stamps:
    """Each once, in the order of the rows."""
    stamps = pd.unique(np.concatenate([parse_times(*each).wall for each in zip(tables, forms, strict=True)]))
    return stamps[~np.isnat(stamps)]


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
    year = round(365 * DAY / (grid.seconds or DAY))
    near = [each for each in fitting if saved.steps.min() - year <= np.median(steps[each]) <= last + year]
    fitting = near or fitting
    slack = DAY_TICKS // grid.size if grid.within_day else 0
    following = [
        order
        for order in fitting
        if abs(steps[order].min() - last - 1) <= slack
        and np.diff(np.sort(steps[order])).max(initial=0) <= 1 + 4 * (slack or 1)
    ]
    as_before = [order for order in fitting if usual and usual.startswith(ORDERS[order][:2])]
    if len(following) == 1 or as_before:
        return following if len(following) == 1 else as_before
    return _most_regular({order: stamps[order] for order in fitting})


def _ambiguous(table: Table, form: TimeFormat, orders: list[str]) -> UserError:
    example = " ".join(table.cell(name, len(table) - 1) for name in form.columns)
    return UserError(
        f'the dates in {table.name}, such as "{example}", make sense with day, month and year in two orders. '
        f'Set `time_format: "{ORDERS[orders[0]]}"` or `time_format: "{ORDERS[orders[-1]]}"`.',
        "data.time_format",
    )
