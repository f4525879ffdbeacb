"""From loaded tables to their specification."""

from dataclasses import replace
from typing import Any

from crosscast.dataset import Dataset
from crosscast.experiment.schema import DataSettings
from crosscast.read.headings import match_name
from crosscast.read.parse.formulas import refuse_unsaved
from crosscast.read.parse.junk import data_rows
from crosscast.read.parse.shape import named_table, unpivot
from crosscast.read.parse.times import parse_times
from crosscast.read.sniff.across import find_times_across
from crosscast.read.sniff.new_rows import resolve_new
from crosscast.read.sniff.roles import absent_columns, calendar_columns, resolve
from crosscast.read.sniff.times import sniff_times
from crosscast.read.sniff.values import decimal_mark, is_category
from crosscast.read.sniff.zone import check_zone, sniff_zone
from crosscast.read.specification import Earlier, Specification, TableFormat, TimeFormat
from crosscast.read.table import Layout, Table


def sniff(
    tables: list[Table], settings: DataSettings, notes: list[str], earlier: Earlier | None = None
) -> Specification:
    saved = earlier.data if earlier else None
    if settings.timezone:
        check_zone(settings.timezone)
    forms = [TableFormat(table.name, _layout(table), find_times_across(table, settings)) for table in tables]
    if across := next((form.across for form in forms if form.across), None):
        notes.append(f'The times run across the top of the table; its cells are read as "{across.target}".')
    long = [unpivot(table, form.across) for table, form in zip(tables, forms, strict=True)]
    calendars = [calendar_columns(each, settings) for each in long]
    valued = [each for each, own in zip(long, calendars, strict=True) if not own] or long
    first = next((each for each in valued if len(valued) == 1 or not each.blank_rows().all()), valued[0])
    planned = [name for own in calendars for name in own]
    settings = resolve_new(long, settings, earlier) if earlier else resolve(first, settings, notes, planned)
    elsewhere = [name for name in settings.future if match_name(name, planned)]
    forms = [
        replace(form, absent=absent_columns(each, settings, bool(saved or own), elsewhere))
        for form, each, own in zip(forms, long, calendars, strict=True)
    ]
    tables = [named_table(table, form, settings) for table, form in zip(tables, forms, strict=True)]
    if settings.time:
        for table in tables:
            refuse_unsaved(table, settings.time)  # Such rows would pass for footnotes.
        times = sniff_times(tables, settings, earlier, notes)
        forms = [replace(form, time=time) for form, time in zip(forms, times, strict=True)]
        settings = settings.model_copy(update=_time_settings(tables, times, settings, saved, notes))
    # Footnotes and repeated headers say nothing about the values.
    tables = [
        data_rows(table, form.time, settings, []).table for table, form in zip(tables, forms, strict=True)
    ]

    covariates, known = [*settings.past, *settings.future, *settings.static], {}
    if saved:
        texts = {each.name: each.categories for each in saved.covariates if each.categories is not None}
        categories, known = tuple(texts), saved.keys | texts
    else:
        categories = tuple(name for name in covariates if is_category(tables, name, settings))
    numbers = [name for name in covariates if name not in categories]
    numbers += settings.target if settings.aggregate != "count" else []
    for at, table in enumerate(tables):
        commas = tuple(
            name for name in numbers if decimal_mark(table, name, settings, earlier and earlier.form) == ","
        )
        forms[at] = replace(forms[at], decimal_commas=commas)
    return Specification(settings, tuple(forms), categories, known)


def _layout(table: Table) -> Layout:
    return replace(table.layout, columns=table.layout.columns or tuple(table.columns))


def _time_settings(
    tables: list[Table],
    times: list[TimeFormat],
    settings: DataSettings,
    saved: Dataset | None,
    notes: list[str],
) -> dict[str, Any]:
    typed = getattr(tables[0].columns[times[0].columns[0]].type, "tz", None)
    parsed = [parse_times(table, time) for table, time in zip(tables, times, strict=True)]
    return {
        "weeks": next((time.weeks for time in times if time.period == "week"), settings.weeks),
        "timezone": saved.grid.timezone if saved else settings.timezone or sniff_zone(parsed, typed, notes),
    }
