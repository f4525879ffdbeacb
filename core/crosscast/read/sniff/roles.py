"""Matches the names in the settings to the columns of a table."""

import re
from collections.abc import Collection

import pyarrow as pa

from crosscast.errors import UserError, some
from crosscast.experiment.schema import DataSettings
from crosscast.read.cells import glimpse, is_value, mostly
from crosscast.read.headings import COVARIATES, ROLES, match_name, named_columns, takes_all
from crosscast.read.parse.formulas import refuse_unsaved
from crosscast.read.sniff.time_columns import find_time_columns, holds_times
from crosscast.read.table import Table

ROW_NUMBER = re.compile(r"column 1|unnamed:\d+|index|no\.?|nr\.?|id|row(names?|id)?|#", re.I)


def resolve(
    table: Table, settings: DataSettings, notes: list[str], elsewhere: Collection[str] = ()
) -> DataSettings:
    """The settings with each name as the table spells it, and the time columns and `all` worked out.

    The columns `elsewhere` are in a calendar, and this table may lack them.
    """
    everything = takes_all(settings, table.columns)
    found: dict[str, list[str]] = {role: [] for role in ROLES}
    roles: dict[str, str] = {}
    absent = absent_columns(table, settings, False, elsewhere)
    for role, name in named_columns(settings):
        if not (role == "target" and everything):
            column = name if name in absent else table.find(name, role)
            _check_one_role(column, roles.setdefault(column, role), role)
            found[role].append(column)
    found = {role: list(dict.fromkeys(names)) for role, names in found.items()}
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
            refuse_unsaved(table, others)
            raise UserError(f"{table.name} has no column of numbers to forecast.", "data.target")
        taken = set(found["target"])
        if skipped := [name for name in others if name not in taken and not name.startswith("column ")]:
            notes.append(f"Not taken as targets: {some(skipped, 6)}.")
    if settings.aggregate == "count" and (settings.wide or len(found["target"]) > 1 or not found["time"]):
        raise UserError("`count` needs rows with times, and gives one target.", "data.aggregate")
    return settings.model_copy(update={**found, "time": found["time"] or False})


def absent_columns(
    table: Table, settings: DataSettings, partial: bool, elsewhere: Collection[str] = ()
) -> tuple[str, ...]:
    """A count needs no column. A `partial` table may lack any target or covariate, if it has some other."""
    counts = settings.aggregate == "count"
    roles = ("target", *COVARIATES) if partial else ("target",) * counts
    optional = [
        name for role, name in named_columns(settings) if role in roles and name not in settings.series
    ]
    absent = tuple(name for name in optional if not match_name(name, table.columns))
    absent = absent if counts or len(absent) < len(optional) else ()
    return tuple(
        dict.fromkeys([*absent, *(name for name in elsewhere if not match_name(name, table.columns))])
    )


def calendar_columns(table: Table, settings: DataSettings) -> list[str]:
    """The `future` covariates of a table that has no target, such as a list of promotions."""
    if settings.aggregate == "count" or takes_all(settings, table.columns):
        return []
    has_target = any(match_name(name, table.columns) for name in settings.target)
    return [name for name in settings.future if match_name(name, table.columns) and not has_target]


def measurements(table: Table, names: list[str]) -> list[str]:
    """The columns of numbers, without row numbers and times."""

    def is_measurement(name: str) -> bool:
        if (
            name in table.from_path
            or ROW_NUMBER.fullmatch(name.replace(": ", ":"))
            or holds_times(table, name)
        ):
            return False
        column = table.columns[name]
        return mostly(is_value, glimpse(column, 12), 0.9) or mostly(
            is_value, glimpse(pa.chunked_array([column.unique()]), 80), 0.49
        )

    return list(filter(is_measurement, names))


def _check_one_role(column: str, first: str, second: str) -> None:
    if first == second or (first, second) in {("time", "future"), ("series", "static")}:
        return
    leak = " The model would be shown the values that it is to forecast." if first == "target" else ""
    raise UserError(f'"{column}" is already in data.{first}; a column has one role.{leak}', f"data.{second}")
