"""Where rows leave out their last cells, an unquoted 1,002 or 12,5 fills one of those and fits the header."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from math import log1p
from statistics import median

from crosscast.errors import UserError
from crosscast.experiment.schema import DataSettings
from crosscast.read.cells import is_missing, is_value
from crosscast.read.headings import match_name, named_columns

Rows = Mapping[int, Sequence[str]]
"""By their numbers in the file."""

_WHOLE = re.compile(r"\W{0,2}(\d{1,15})\W{0,2}")
_THOUSANDS = re.compile(r"\W{0,2}([1-9]\d{0,2}),(\d{3})(\.\d+)?\W{0,2}")
_DECIMALS = re.compile(r"\W{0,2}(\d+),(\d+)\W{0,2}")
_FOR_WORDS = re.compile(r"\b(?:note|comment|remark|memo|description)(?P<plural>s)?$", re.I)


def refuse_split_numbers(sample: Rows, names: Sequence[str], settings: DataSettings, file: str) -> None:
    """`sample` has some rows of each length."""
    rows = {number: row for number, row in sample.items() if len(row) > 1 and any(map(is_value, row))}
    least = min(map(len, rows.values()), default=len(names) + 1)
    short = {number: row for number, row in rows.items() if len(row) == least}
    longer = {number: row for number, row in rows.items() if len(row) > least}
    used = {match_name(name, names) for _, name in named_columns(settings)}
    # The column that the second half of a number would fill. One that has a role is expected to hold numbers.
    spare = "".join(names[least if longer else least - 1 :][:1])
    for at in range(min(least, len(names))):
        if longer:
            number = _in_thousands(at, short, longer) or (
                spare not in used and _in_decimals(at, short, longer, spare)
            )
        else:
            number = 0 < at == least - 2 and spare not in used and _in_every_row(at, short, spare)
        if number:
            raise UserError(
                f"{file}, row {number}: {','.join(rows[number][at : at + 2])} seems to be one number of "
                f'"{names[at]}", but its comma makes it two cells. Put quotes around such numbers, or set '
                '`separator: ","` if every comma ends a cell.',
                "data.separator",
            )


def _halves(pattern: re.Pattern[str], at: int, rows: Rows) -> dict[int, tuple[str, str]]:
    matches = ((number, pattern.fullmatch(",".join(row[at : at + 2]))) for number, row in rows.items())
    return {number: (match[1], match[2]) for number, match in matches if match}


def _whole_numbers(at: int, rows: Rows) -> list[int]:
    return [int(match[1]) for row in rows.values() if (match := _WHOLE.fullmatch(row[at].partition(".")[0]))]


def _is_padded(ends: Sequence[str]) -> bool:
    return any(len(end) > 1 and end[0] == "0" for end in ends)


def _in_thousands(at: int, short: Rows, longer: Rows) -> int | None:
    """Like the next two, the number of a row that shows a split in the column `at`."""
    plain = _whole_numbers(at, short)
    # Joined again, the row must end as the short ones do: in a number, or in a word.
    if following := {is_value(row[-1]) for row in short.values() if len(row) > at + 1}:
        last = len(next(iter(short.values())))
        longer = {number: row for number, row in longer.items() if is_value(row[last]) in following}
    if not 0 <= max(plain, default=-1) < 1000 or not (halves := _halves(_THOUSANDS, at, longer)):
        return None
    usual, ends = log1p(median(plain)), [end for _, end in halves.values()]
    nearer = [abs(log1p(int(a + b)) - usual) < abs(log1p(int(a)) - usual) for a, b in halves.values()]
    # A column of codes such as 007 repeats them, and has them in the short rows too.
    coded = len(set(ends)) <= len(ends) / 2 or _is_padded(
        [cell for row in short.values() for cell in row[at + 1 : at + 2]]
    )
    return min(halves) if median(nearer) or (_is_padded(ends) and not coded) else None


def _in_decimals(at: int, short: Rows, longer: Rows, spare: str) -> int | None:
    numeric = {number: row for number, row in longer.items() if is_value(row[-1])}
    halves = _halves(_DECIMALS, at, numeric)
    if (
        2 * len(halves) <= len(numeric)
        or not _whole_numbers(at, short)
        or any("." in row[at] for row in short.values())
    ):
        return None
    ends, last = {end for _, end in halves.values()}, len(next(iter(short.values())))
    heading = _FOR_WORDS.search(spare)
    has_words = any(not is_value(row[last]) and not is_missing(row[last]) for row in longer.values())
    if has_words or (heading and not heading["plural"]):
        return min(halves) if len(ends) > 2 else None
    # Whole numbers come singly among the others, whose decimals then never end in 0.
    # A column that starts late or ends early has its short rows together.
    together = sum(after == before + 1 for before, after in pairwise(short))
    scattered = 2 * together < len(short) - 1 and len(halves) > max(len(short), 20)
    return min(halves) if scattered and len(ends) > 7 and all(end[-1] != "0" for end in ends) else None


def _in_every_row(at: int, rows: Rows, spare: str) -> int | None:
    """Only a last heading such as "note", or ends such as 002, give this away. "Notes" may be counted."""
    thousands = _halves(_THOUSANDS, at, rows)
    halves, heading = _halves(_DECIMALS, at, rows) | thousands, _FOR_WORDS.search(spare)
    ends = list({end for _, end in halves.values()})
    if 2 * len(halves) <= len(rows) or len(set(map(len, ends))) > 1:
        return None
    if heading:
        return min(halves) if _is_padded(ends) or (len(ends) > 7 and not heading["plural"]) else None
    # A column of codes would repeat them.
    return (
        min(halves)
        if len(thousands) == len(rows) and _is_padded(ends) and 2 * len(ends) > len(rows) > 10
        else None
    )
