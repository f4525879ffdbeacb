"""Tables whose times run across the top, as planners and statistics offices keep them."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from crosscast.experiment.schema import DataSettings
from crosscast.read.cells import TOTAL, glimpse, is_value, month_number, mostly, stack
from crosscast.read.headings import calendar_part, dates_across, match_name, parts_across, steps_across
from crosscast.read.shape.junk import total_rows
from crosscast.read.shape.time_search import holds_times
from crosscast.read.table import Table
from crosscast.read.values.rows import WIDE_TARGET


def unpivot(table: Table, settings: DataSettings, notes: list[str]) -> Table:
    """Such a table as a long one, with a column of headings and one of cells; any other as it is."""
    target = WIDE_TARGET if settings.target == ["all"] else settings.target[0]
    if settings.wide or match_name(target, table.columns):
        return table
    name, times = _times_across(table)
    if not times:
        return table
    others = [each for each in table.columns if each not in times and each != name]
    table = table.filter(~table.blank_rows(times) & ~total_rows(table, others[:1], exactly=True))
    notes.append(f'The times of {table.name} run across the top; its cells are read as "{target}".')
    cells = [table.columns[heading] for heading in times]
    if len({column.type for column in cells}) > 1:
        cells = [column.cast(pa.string()).fill_null("") for column in cells]
    columns = {
        name: pa.chunked_array([pa.repeat(time, len(table)) for time in times.values()]),
        target: stack(cells),
        **{each: stack([table.columns[each]] * len(times)) for each in others},
    }
    return replace(table, columns=columns, rows=table.rows[np.tile(np.arange(len(table)), len(times))])


def _times_across(table: Table) -> tuple[str, dict[str, str]]:
    """A name for what the headings are, and the time that each stands for. The other columns must agree."""
    first, *rest = table.columns
    labels = glimpse(table.columns[first], 40)

    def is_timed_besides(times: dict[str, str]) -> bool:
        return any(holds_times(table, name) for name in table.columns if name not in times)

    if times := dates_across(table.columns):
        if first in times or not holds_times(table, first):
            return "time", times
        by_month = calendar_part(first) == "month" and mostly(month_number, labels, 0.8)
        return "year", times if by_month and all(len(time) == 4 for time in times) else {}
    part, times = parts_across(rest)
    if times:
        return part, times if is_timed_besides(times) else {}
    # Numbered columns may as well be features, unless they follow the ids and nothing follows them.
    times = steps_across(rest)
    is_last = bool(times) and (rest[-1] in times or TOTAL.search(rest[-1]))
    return "step", times if is_last and not mostly(is_value, labels) and not is_timed_besides(times) else {}
