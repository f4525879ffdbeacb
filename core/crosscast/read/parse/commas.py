"""Where rows leave out their last cells, an unquoted 1,002 or 12,5 fills one of those and fits the header."""

import re
from collections.abc import Mapping, Sequence
from math import log1p
from statistics import median

from crosscast.errors import UserError
from crosscast.read.cells import is_missing, is_value

Rows = Sequence[Sequence[str]]

_WHOLE = re.compile(r"\W{0,2}(\d{1,15})\W{0,2}")
_THOUSANDS = re.compile(r"\W{0,2}([1-9]\d{0,2}),(\d{3})(\.\d+)?\W{0,2}")
_DECIMALS = re.compile(r"\W{0,2}(\d+),(\d+)\W{0,2}")
_FOR_WORDS = re.compile(r"\b(note|comment|remark|memo|description)s?$", re.I)


def refuse_split_numbers(sample: Mapping[int, Sequence[str]], names: Sequence[str], file: str) -> None:
    """`sample` has some rows of each length, by their numbers."""
    rows = [row for row in sample.values() if len(row) > 1 and any(map(is_value, row))]
    least = min(map(len, rows), default=0)
    short = [row for row in rows if len(row) == least]
    longer = [row for row in rows if len(row) > least and is_value(row[-1])]
    if longer:
        spare = [row[least] for row in rows if len(row) > least and not is_missing(row[least])]
        for_words = bool(_FOR_WORDS.search("".join(names[least : least + 1]))) or not all(
            map(is_value, spare)
        )
    elif 2 < least <= len(names) and _FOR_WORDS.search(names[least - 1]):  # Every row may be split.
        short, longer, for_words = [], [row for row in short if is_value(row[-1])], True
    for at in range(min(least, len(names)) if longer else 0):
        if split := _split_at(at, short, longer, for_words):
            number = next(number for number, row in sample.items() if row is split)
            raise UserError(
                f"{file}, row {number}: {','.join(split[at : at + 2])} seems to be one number of "
                f'"{names[at]}", but its comma makes it two cells. Put quotes around such numbers. If they '
                "are two, give every row all its cells, under headings that say what they hold.",
                "data.path",
            )


def _split_at(at: int, short: Rows, longer: Rows, for_words: bool) -> Sequence[str] | None:
    """A row that shows it, if most of the longer rows are so because of a comma in this column."""
    plain = [int(match[1]) for row in short if (match := _WHOLE.fullmatch(row[at].partition(".")[0]))]
    if short and not plain:
        return None

    def matching(pattern: re.Pattern[str]) -> list[tuple[Sequence[str], str, str]]:
        found = [(row, m[1], m[2]) for row in longer if (m := pattern.fullmatch(",".join(row[at : at + 2])))]
        return found if 2 * len(found) > len(longer) else []

    if (pairs := matching(_THOUSANDS)) and max(plain, default=0) < 1000:
        usual = log1p(median(plain or [0]))
        nearer = [abs(log1p(int(a + b)) - usual) < abs(log1p(int(a)) - usual) for _, a, b in pairs]
        padded = any(b[0] == "0" for *_, b in pairs) and len({b for *_, b in pairs}) > len(pairs) / 2
        if for_words or padded or median(nearer):
            return pairs[0][0]
    if (pairs := matching(_DECIMALS)) and not any("." in row[at] for row in short):
        # Where whole numbers are written without decimals, no decimals end in 0. Other figures do.
        decimals = {b for *_, b in pairs}
        unpadded = (
            len(pairs) > max(len(short), 20) and len(decimals) > 7 and all(b[-1] != "0" for b in decimals)
        )
        if unpadded or (for_words and len(decimals) > 2):
            return pairs[0][0]
    return None
