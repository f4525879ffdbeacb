"""Matches the names in the settings to the columns of a table."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from crosscast.errors import UserError, some, suggest
from crosscast.experiment.schema import DataSettings
from crosscast.read.cells import fold, is_missing, is_value, labels, sample, times_across
from crosscast.read.table import Table
from crosscast.read.time_search import could_be_time, find_time_columns, holds_times

ROLES = ("target", "time", "series", "past", "future", "static")
ROW_NUMBER = re.compile(r"column 1|unnamed:\d+|index|no\.?|nr\.?|id|row(names?|id)?|instant|#", re.I)


def named_columns(settings: DataSettings) -> Iterator[tuple[str, str]]:
    """Each role with each name that is given for it."""
    return ((role, name) for role in ROLES for name in getattr(settings, role) or ())


def match_name(name: str, names: Collection[str]) -> str | None:
    """The one column of this name, allowing for case, spaces and punctuation."""
    if name in names:
        return name
    for simplify in (fold, lambda text: re.sub(r"\W", "", fold(text))):
        wanted = simplify(name)
        if matches := [each for each in names if simplify(each) == wanted]:
            return matches[0] if len(matches) == 1 and wanted else None
    return None


def takes_all(settings: DataSettings, names: Collection[str]) -> bool:
    return settings.target == ["all"] and (settings.wide or "all" not in names)


def needed_columns(head: Table, settings: DataSettings) -> set[str]:
    """The columns worth loading, judged from the first rows."""
    names = head.columns
    times = [match_name(name, names) for name in settings.time or ()]
    if settings.time is None or None in times:
        times += [name for name in names if could_be_time(head, name, settings.time_format)]
    # Without times, only the whole row tells an empty row from a missing value.
    if takes_all(settings, names) or not any(times) or times_across(names):
        return set(names)
    named = [match_name(name, names) for _, name in named_columns(settings)]
    return {name for name in named + times if name}


def resolve(table: Table, settings: DataSettings, notes: list[str]) -> DataSettings:
    """The settings with each name as the table spells it, and the time columns and `all` worked out."""
    everything = takes_all(settings, table.columns)
    found: dict[str, Any] = {role: [] for role in ROLES}
    roles: dict[str, str] = {}
    for role, name in named_columns(settings):
        if role == "target" and everything:
            continue
        column = find_column(table, name, role)
        _check_one_role(column, roles.setdefault(column, role), role)
        if column not in found[role]:
            found[role].append(column)
    if settings.time is None:
        # A calendar part, such as the hour, may well be a covariate too.
        free = [name for name in table.columns if roles.get(name) not in ("target", "series", "static")]
        found["time"] = find_time_columns(table, free, settings.time_format)
        if not found["time"]:
            notes.append(f"No column of {table.name} holds times, so the rows are taken in their order.")
    if everything:
        others = [name for name in table.columns if name not in roles and name not in found["time"]]
        found["target"] = measurements(table, others)
        if not found["target"]:
            raise UserError(f"{table.name} has no column of numbers to forecast.", "data.target")
        if skipped := [name for name in others if name not in found["target"] and name[:7] != "column "]:
            notes.append(f"Not taken as targets: {some(skipped, 6)}.")
    return settings.model_copy(update={**found, "time": found["time"] or False})


def find_column(table: Table, name: str, role: str) -> str:
    names = table.hints.get("names", table.columns)
    column = match_name(name, table.columns)
    if column is None:
        raise UserError(f'no column "{name}" in {table.name}. {suggest(name, names)}', f"data.{role}")
    if twin := next((each for each in names if each.startswith(f"{column} (column ")), None):
        problem = f'{table.name} has two columns named "{column}". Rename the first, or ask for "{twin}".'
        raise UserError(problem, f"data.{role}")
    return column


def measurements(table: Table, names: list[str]) -> list[str]:
    """The columns of numbers, without row numbers and times."""

    def is_measurement(name: str) -> bool:
        cells = [cell for cell in labels(sample(table.columns[name], 80))[1] if not is_missing(cell)]
        if not cells:
            cells = [cell for cell in labels(table.columns[name])[1] if not is_missing(cell)][:80]
        if ROW_NUMBER.fullmatch(name.replace(": ", ":")) or holds_times(table, name):
            return False
        return bool(cells) and 2 * sum(map(is_value, cells)) >= len(cells)

    return list(filter(is_measurement, names))


def _check_one_role(column: str, first: str, second: str) -> None:
    if first == second or (first, second) in {("time", "future"), ("series", "static")}:
        return
    leak = " The model would be shown the values that it is to forecast." if first == "target" else ""
    raise UserError(f'"{column}" is already in data.{first}; a column has one role.{leak}', f"data.{second}")
