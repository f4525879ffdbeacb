"""Whether several files go on with one series, or each holds a series of its own."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import groupby

import pyarrow.compute as pc

from crosscast.errors import UserError
from crosscast.experiment.schema import DataSettings
from crosscast.read.cells import as_text, is_missing, month_number, tidy
from crosscast.read.headings import has_time_name, match_name, named_columns, words
from crosscast.read.table import Table

FILE = "file"
"""The column that holds each row's file name."""

_ID = re.compile(
    r"(\b(id|code|key|no|nr|number|name|label)|(site|station|sensor|detector|meter|device|store|shop|branch|sku"
    r"|item|product|customer|account|series|region|country|city|location|ticker|symbol) ?(id)?)\W*$"
)
_OF_EXPORT = re.compile(r"\b(batch|export|extract|import|load|run|job|report|file|source|version|status)\b")
# What changes from one export of a series to the next: when and by whom it was made, its span and its sums.
_PASSING = re.compile(
    r"""\d{1,4}([-/.])\d\d?\1\d{1,4}t? | \d+[年月日]
    | \d\d?:\d\d[\d:.]* (\s?[ap]m | z | [-+][\d:]+ | \s(utc|[a-z]{1,3}t)\b)?
    | \b(fy\s?|\d\d?[-/.])? (19|20)\d\d ([-/.]?[qwm]?\d\d?){0,5}\b
    | \b([qh]\d | (week|wk|kw|quarter|month)\s?\d+ | (mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?)\b
    | \b(exported|generated|created|printed|run)\sby\W+\w+ | \bsep=.
    | \b(rows|records|lines|count|days|total|sum|average|mean|page|version)\W+\d[\d.,]*
    | \d[\d.,]*\s(rows|records|days)""",
    re.X,
)
_MONTH = re.compile(r"(\b\d\d?(?:st|nd|rd|th)?\W{1,2})?\b([^\W\d]{3,})\b(\W{1,2}\d\d?(?:st|nd|rd|th)?\b)?")


def naming_columns(table: Table, settings: DataSettings) -> dict[str, str]:
    """The columns that may name this table's series, each with the one value that it holds."""
    taken = {match_name(name, table.columns) for role, name in named_columns(settings) if role != "static"}
    found = {}
    for name, column in table.columns.items():
        if _ID.search(words(name)) and not (
            name in taken or has_time_name(name) or _OF_EXPORT.search(words(name))
        ):
            cells = {tidy(as_text(cell)) for cell in pc.unique(column)[:10].to_pylist()}
            if len(table) > 1 and len(cells := {cell for cell in cells if not is_missing(cell)}) == 1:
                found[name] = cells.pop()
    return found


def refuse_different_series(tables: Sequence[Table], settings: DataSettings) -> None:
    """Files that follow each other in time would otherwise be joined, whatever they measure."""
    seen: dict[str, tuple[Table, str]] = {}
    for table in tables:
        for name, value in naming_columns(table, settings).items():
            first, known = seen.setdefault(name, (table, value))
            if value.casefold().lstrip("0") != known.casefold().lstrip("0"):
                raise _question(first, table, f'"{name}" is {known} in one and {value} in the other', name)
    titled = [(table, _lasting_words(table.layout.title)) for table in tables if table.layout.title]
    for table, title in titled[1:]:
        first, known_words = titled[0]
        # A remark that only one of them has says nothing about what they measure.
        for change, start, stop, low, high in SequenceMatcher(None, known_words, title).get_opcodes():
            if change == "replace":
                one, other = (" ".join(each[-4:]) for each in (known_words[start:stop], title[low:high]))
                raise _question(first, table, f'their titles differ ("{one}" and "{other}")', FILE)


def _lasting_words(title: Sequence[str]) -> list[str]:
    text = _PASSING.sub(" … ", " ".join(title)[:5_000].casefold().replace("_", " "))
    text = _MONTH.sub(lambda match: " … " if month_number(match[2]) else match[0], text)
    return [word for word, _ in groupby(re.findall(r"\w+|…", text))]


def _question(first: Table, second: Table, sign: str, column: str) -> UserError:
    return UserError(
        f"{first.name} and {second.name} seem to hold different series: {sign}. "
        f"Set `series: {column}` to keep them apart, or `series: []` if they are one series.",
        "data.series",
    )
