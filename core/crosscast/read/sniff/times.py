"""Settles one format for the times of each table."""

from dataclasses import replace
from functools import cache, partial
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
from crosscast.read.specification import LAST_YEAR, Earlier, TimeFormat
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
    tables: list[Table], settings: DataSettings, earlier: Earlier | None, notes: list[str]
) -> list[TimeFormat]:
    saved, usual = earlier.data if earlier else None, earlier.form.time if earlier and earlier.form else None
    names, stated = list(settings.time or ()), settings.time_format
    options = [
        _new_formats(table, names, stated, saved, usual) if saved else time_formats(table, names, stated)
        for table in tables
    ]
    options = _with_century(tables, options, saved)
    counted = saved.grid.unit == "row" if saved else options[0][0].kind == "steps"
    for table, (form, *_) in zip(tables, options, strict=True):
        if (form.kind == "steps") != counted:
            kind, other = "step numbers" if counted else "dates", "the run" if saved else tables[0].name
            problem = f'"{form.columns[0]}" in {table.name} must hold {kind}, as it did in {other}.'
            raise UserError(problem, "data.time")
    forms = choose_orders(tables, options, saved, stated or (usual.pattern if usual else None))
    weekly = [(table, form) for table, form in zip(tables, forms, strict=True) if form.period == "week"]
    if settings.weeks != "auto" and not (weekly or saved):
        raise UserError(f"the times of {tables[0].name} are not week numbers.", "data.weeks")
    weeks = _numbering(weekly, notes) if settings.weeks == "auto" else settings.weeks
    forms = [replace(form, weeks=weeks) if form.period == "week" else form for form in forms]
    forms = [_with_days_ending(table, form, usual) for table, form in zip(tables, forms, strict=True)]
    if any(form.midnight_ends_day for form in forms):
        notes.append("Each day's rows end with 00:00, so that is read as 24:00.")
    return forms


def _new_formats(
    table: Table, names: list[str], stated: str | None, saved: Dataset, usual: TimeFormat | None
) -> list[TimeFormat]:
    """New rows may be spelled in any way. A run's order of day and month is only a hint for them."""
    sniffed = partial(
        time_formats, table, names, counted=saved.grid.unit == "row", usual=usual.clock if usual else None
    )
    known = (
        sniffed(stated)
        if stated
        else [usual]
        if usual and usual.period and list(usual.columns) == names
        else []
    )
    if known and known[0].kind != "typed" and not known[0].order and _fits(table, known[0]):
        return known
    found = sniffed(None)
    return found if _fits(table, found[0]) or not known else known


def _fits(table: Table, form: TimeFormat) -> bool:
    return bool(np.isnat(parse_times(table, form).wall).mean() < 0.5)


def _with_century(
    tables: list[Table], options: list[list[TimeFormat]], saved: Dataset | None
) -> list[list[TimeFormat]]:
    """Two-digit years make the shortest span, so Jan-20 to Dec-99 does not jump a century."""

    @cache
    def last_year(order: str) -> int:
        if saved and saved.grid.seconds:
            return saved.grid.local(np.array([saved.last_step]))[0].item().year + YEARS_AHEAD
        pairs = ((table, form) for table, each in zip(tables, options, strict=True) for form in each)
        wall = np.concatenate(
            [parse_times(table, form).wall for table, form in pairs if form.order in (order, "")]
        )
        years = distinct(wall[~np.isnat(wall)].astype("M8[Y]")).view(np.int64) + 1970
        gaps = np.diff(years)
        return int(years[gaps.argmax()]) if len(gaps) and 0 < 100 - np.ptp(years) < gaps.max() else LAST_YEAR

    spelled = ("text", "parts", "pattern")
    return [
        [replace(form, last_year=last_year(form.order)) if form.kind in spelled else form for form in each]
        for each in options
    ]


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


def _with_days_ending(table: Table, form: TimeFormat, usual: TimeFormat | None) -> TimeFormat:
    """Meters may run a day from 01:00 to 00:00 under one date. The order of the rows shows it."""
    times, ending = parse_times(table, form), replace(form, midnight_ends_day=True)
    known, midnight = ~np.isnat(times.wall), times.wall == times.wall.astype("M8[D]")
    if usual and usual.midnight_ends_day and usual.columns == form.columns and midnight.any():
        is_closer = np.ptp(parse_times(table, ending).wall[known]) <= np.ptp(times.wall[known])
        return ending if is_closer else form
    if form.kind == "steps" or times.offsets is not None or not 0 < midnight.sum() < 0.1 * known.sum():
        return form
    if 2 * midnight.sum() < len(distinct(np.sort(times.wall[known].astype("M8[D]").view(np.int64)))):
        return form
    # Within a single day, the first series may only lack its midnight.
    if midnight.sum() == 1 and not midnight[times.codes[known[times.codes]][[0, -1]]].any():
        return form
    return (
        ending
        if not in_order(times.wall[known]) and in_order(parse_times(table, ending).wall[known])
        else form
    )
