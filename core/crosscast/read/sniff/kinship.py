"""Whether several files go on with one series, or each holds a series of its own."""

import re
from collections.abc import Sequence

import pyarrow.compute as pc

from crosscast.errors import UserError
from crosscast.experiment.schema import DataSettings
from crosscast.read.cells import as_text, is_missing, tidy
from crosscast.read.headings import ID_WORDS, THINGS, match_name, named_columns, words
from crosscast.read.table import Table

FILE = "file"
"""The column that holds each row's file name."""

_THING = rf"\b(?P<thing>{THINGS})(?:\W?(?:{ID_WORDS}|name))?\b"
_NAMING_HEADING = re.compile(rf"({_THING}|^(unique )?(id|code|name))\W*$")
_NAME = re.compile(
    # Marlow store; Store: St Ives; Store 12 or Store North East. "By store" names none.
    rf"(?:(?P<before>\w+) )?(?<!\bby )(?<!\bper ){_THING}"
    r"(?:\.? ?[:=][: ]*(?P<stated>[^:;,(|]+)|[ .#-]{1,3}(?P<after>[^\W\d]+ [^\W\d]+\b|\w[\w/-]*))?"
)
_DATE = re.compile(
    r"\d{1,4}([-/.])\d\d?\1\d{1,4} | \b(19|20)\d\d[-/]\d\d\b | \b(q[1-4]|week\s\d+)\b"
    r"| \b(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?"
    r"|sep(t|tember)?|oct(ober)?|(nov|dec)(ember)?)\b",
    re.X,
)


def naming_columns(table: Table, settings: DataSettings) -> dict[str, str]:
    """The columns that may name this table's series, each with the one value that it holds."""
    taken = {match_name(name, table.columns) for role, name in named_columns(settings) if role != "static"}
    found = {}
    for name, column in table.columns.items():
        if name not in taken and _NAMING_HEADING.search(words(name)):
            cells = {tidy(as_text(cell)) for cell in pc.unique(column)[:10].to_pylist()}
            if len(table) > 1 and len(cells := {cell for cell in cells if not is_missing(cell)}) == 1:
                found[name] = cells.pop()
    return found


def refuse_different_series(tables: Sequence[Table], settings: DataSettings) -> None:
    """Files that follow each other in time would otherwise be joined, whatever they measure."""
    seen: dict[tuple[str, str], tuple[Table, str]] = {}
    for table in tables:
        signs = {(f'"{name}"', name): value for name, value in naming_columns(table, settings).items()}
        signs |= {(f"the title's {thing}", FILE): name for thing, name in _title_names(table).items()}
        for (sign, column), value in signs.items():
            first, known = seen.setdefault((sign, column), (table, value))
            if value.casefold().lstrip("0") != known.casefold().lstrip("0"):
                raise UserError(
                    f"{first.name} and {table.name} seem to hold different series: {sign} is {known} in one "
                    f"and {value} in the other. Set `series: {column}` to keep them apart, or `series: []` "
                    "if they are one series.",
                    "data.series",
                )


def _title_names(table: Table) -> dict[str, str]:
    """What stands beside each word such as "site". The rest of a title may change with every export."""
    names: dict[str, str] = {}
    for line in table.layout.title:
        for match in _NAME.finditer(_DATE.sub(";", words(line[:500]))):
            name = match["stated"] or " ".join(filter(None, match.group("before", "after")))
            if name := name.strip(" -"):
                names[match["thing"]] = f"{names.get(match['thing'], '')} {name}".strip()
    return names
