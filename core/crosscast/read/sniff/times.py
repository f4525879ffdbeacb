"""Settles one format for the times of each table, and their time zone."""

from dataclasses import replace
from typing import get_args

import numpy as np

from crosscast.dataset import Dataset
from crosscast.errors import UserError, some
from crosscast.experiment.schema import DataSettings, Weeks
from crosscast.read.cells import distinct, in_order
from crosscast.read.parse.numeric import from_weeks
from crosscast.read.parse.times import parse_times
from crosscast.read.sniff.order import choose_orders
from crosscast.read.sniff.time_format import time_formats
from crosscast.read.specification import TimeFormat
from crosscast.read.table import Table

WEEK_NAMES: dict[Weeks, str] = {
    "iso": "ISO weeks",
    "epidemiological": "epidemiological weeks, from Sunday",
    "retail": "retail weeks, whose year starts around 1 February",
    "january": "counted from 1 January",
}
YEARS_AHEAD = 30
"""How far after a run's last row the two-digit year of a new row may lie."""


def sniff_times(
    tables: list[Table], settings: DataSettings, saved: Dataset | None, notes: list[str]
) -> list[TimeFormat]:
    options = [
        [_with_century(table, each, saved) for each in _formats(table, settings, saved)] for table in tables
    ]
    counted = saved.grid.unit == "row" if saved else options[0][0].kind == "steps"
    for table, (form, *_) in zip(tables, options, strict=True):
        if (form.kind == "steps") != counted:
            kind, other = "step numbers" if counted else "dates", "the run" if saved else tables[0].name
            problem = f'"{form.columns[0]}" in {table.name} must hold {kind}, as it did in {other}.'
            raise UserError(problem, "data.time")
    forms = choose_orders(tables, options, saved, settings.time_format)
    weekly = [(table, form) for table, form in zip(tables, forms, strict=True) if form.period == "week"]
    if settings.weeks != "auto" and not (weekly or saved):
        raise UserError(f"the times of {tables[0].name} are not week numbers.", "data.weeks")
    weeks = _numbering(weekly, notes) if settings.weeks == "auto" else settings.weeks
    forms = [replace(form, weeks=weeks) if form.period == "week" else form for form in forms]
    forms = [_with_days_ending(table, form) for table, form in zip(tables, forms, strict=True)]
    if any(form.midnight_ends_day for form in forms):
        notes.append("Each day's rows end with 00:00, so that is read as 24:00.")
    return forms


def _formats(table: Table, settings: DataSettings, saved: Dataset | None) -> list[TimeFormat]:
    """New rows may be spelled in any way; an order of day and month is then only a hint."""
    names, stated = list(settings.time or ()), settings.time_format
    if saved and stated and (stated.startswith(("%d", "%m", "%y/")) or table.cell(names[0], 0)[4:5] == "-"):
        forms = time_formats(table, names, None)
        if forms[0].kind != "steps" and np.isnat(parse_times(table, forms[0]).wall).mean() < 0.5:
            return forms
    return time_formats(table, names, stated, counted=saved is not None and saved.grid.unit == "row")


def _with_century(table: Table, form: TimeFormat, saved: Dataset | None) -> TimeFormat:
    """Two-digit years make the shortest span, so Jan-20 to Dec-99 does not jump a century."""
    if not (form.order or form.parts or form.period) and form.kind != "text":
        return form
    if saved and saved.grid.seconds:
        last = saved.grid.local(np.array([saved.last_step]))[0].item().year
        return replace(form, last_year=last + YEARS_AHEAD)
    wall = parse_times(table, form).wall
    years = distinct(wall[~np.isnat(wall)].astype("M8[Y]")).view(np.int64) + 1970
    gaps = np.diff(years)
    if len(gaps) and 0 < 100 - np.ptp(years) < gaps.max():
        return replace(form, last_year=int(years[gaps.argmax()]))
    return form


def _numbering(weekly: list[tuple[Table, TimeFormat]], notes: list[str]) -> Weeks:
    """The years that have a week 53 tell one numbering from another."""
    if not weekly:
        return "iso"
    # Counted from 1 January, every week has a date that still shows its year and number.
    days = np.concatenate([parse_times(table, replace(form, weeks="january")).wall for table, form in weekly])
    days = days[~np.isnat(days)].astype("M8[D]")
    years, weeks = (
        days.astype("M8[Y]").view(np.int64) + 1970,
        (days - days.astype("M8[Y]")).view(np.int64) // 7 + 1,
    )
    long = np.unique(years[weeks == 53])
    short = np.setdiff1d(np.intersect1d(years[weeks == 52], years[weeks == 1] - 1), long)

    def has_53(years: np.ndarray, numbering: Weeks) -> np.ndarray:
        return ~np.isnat(from_weeks(years, np.full(len(years), 53), numbering))

    if has_53(long, "iso").all():
        return "iso"
    fitting = [each for each in get_args(Weeks) if has_53(long, each).all() and not has_53(short, each).any()]
    if len(fitting) == 1:
        notes.append(
            f"The weeks are read as {WEEK_NAMES[fitting[0]]}, since {some(map(str, long))} have a week 53."
        )
        return fitting[0]
    remedy = f"Set `weeks` to {' or '.join(fitting)}" if fitting else "No known numbering fits"
    odd = some(map(str, long[~has_53(long, "iso")]))
    problem = f"{weekly[0][0].name} has a week 53 in {odd}, so its weeks are not numbered as ISO weeks are."
    raise UserError(f"{problem} {remedy}; a column of dates would settle it too.", "data.weeks")


def _with_days_ending(table: Table, form: TimeFormat) -> TimeFormat:
    """Meters may run a day from 01:00 to 00:00 under one date. The order of the rows shows it."""
    times, ending = parse_times(table, form), replace(form, midnight_ends_day=True)
    known, midnight = ~np.isnat(times.wall), times.wall == times.wall.astype("M8[D]")
    if form.kind == "steps" or times.offsets is not None or not 0 < midnight.sum() < 0.1 * known.sum():
        return form
    # Within a single day, the first series may only lack its midnight.
    if midnight.sum() == 1 and not midnight[times.codes[known[times.codes]][[0, -1]]].any():
        return form
    return (
        ending
        if not in_order(times.wall[known]) and in_order(parse_times(table, ending).wall[known])
        else form
    )
