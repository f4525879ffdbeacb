"""Recognises tables whose times run across the top, as planners and statistics offices keep them."""

import re
from collections.abc import Sequence

import pyarrow as pa

from crosscast.errors import UserError
from crosscast.experiment.schema import DataSettings
from crosscast.read.cells import TOTAL, glimpse, is_date, is_value, month_number, mostly
from crosscast.read.headings import (
    WIDE_TARGET,
    calendar_part,
    dates_across,
    match_name,
    parts_across,
    steps_across,
)
from crosscast.read.sniff.time_columns import holds_times
from crosscast.read.specification import Across
from crosscast.read.table import Table


def find_times_across(table: Table, settings: DataSettings) -> Across | None:
    target = WIDE_TARGET if settings.target == ["all"] else settings.target[0]
    if settings.wide or match_name(target, table.columns):
        return None
    name, times = _times_across(table, settings)
    # Rows that nothing tells apart are times themselves, under the ids of sensors.
    if not times or (table.columns.keys() <= {*times, name} and len(table) > 1):
        return None
    return Across(name, target, tuple(times.items()))


def new_dates_across(headings: Sequence[str], settings: DataSettings) -> dict[str, str]:
    """A run whose dates ran across the top calls them "time". Its new rows may bring only one or two."""
    if settings.time != ["time"] or match_name("time", headings) or is_value(headings[0]):
        return {}
    times = {each: each for each in headings if is_value(each) and not TOTAL.search(each)}
    dated = all(is_date(each) or re.fullmatch(r"(19|20)(\d\d){1,3}", each) for each in times)
    return times if dated and all(match_name(name, headings) for name in settings.series) else {}


def _times_across(table: Table, settings: DataSettings) -> tuple[str, dict[str, str]]:
    """A name for what the headings are, and the time that each stands for. The other columns must agree."""
    if times := dates_across(table.columns) or new_dates_across(list(table.columns), settings):
        first = next((name for name in table.columns if name not in times), None)
        if first is None or not holds_times(table, first):
            return "time", times
        by_month = calendar_part(first) == "month" and mostly(
            month_number, glimpse(table.columns[first]), 0.8
        )
        return "year", times if by_month and all(len(time) == 4 for time in times) else {}
    first, *rest = table.columns
    part, times = parts_across(rest)
    part, times = (part, times) if times else ("step", steps_across(rest))
    covariates = {match_name(name, table.columns) for name in (*settings.past, *settings.future)}
    if not times or settings.time is False or covariates.intersection(times):
        return part, {}
    others = {name: column for name, column in table.columns.items() if name not in times}
    timed = {calendar_part(name) for name in others if holds_times(table, name)}
    if part == "time":
        last = next(reversed(times))
        return part, times | ({last: "24:00"} if re.fullmatch("0?0:00(:00)?", last) else {}) if timed else {}
    if part != "step":
        if timed == {"year"}:
            _refuse_fiscal_years(table, list(times))
        return part, times if timed == {"year"} else {}
    # Numbered columns may as well be features, unless each row has its own id and nothing follows them.
    is_last = rest[-1] in times or TOTAL.search(rest[-1])
    if timed or not is_last or mostly(is_value, glimpse(others[first], 40)):
        return part, {}
    return part, times if 2 * len(pa.table(others).group_by(list(others)).aggregate([])) > len(table) else {}


def _refuse_fiscal_years(table: Table, headings: list[str]) -> None:
    """A year from July to June may be named for its start or for its end."""
    first = month_number(headings[0]) or 1
    if first > 1 and list(map(month_number, headings)) == [
        (first + later - 1) % 12 + 1 for later in range(12)
    ]:
        problem = f"the years of {table.name} run from {headings[0]} to {headings[-1]}, so each spans two."
        raise UserError(f"{problem} Give it a row for each month, with its date.", "data.time")
