"""Numbers as people write them: 1,234.5 or 1.234,5 or $12 or (3), with one convention to a column."""

import re
import unicodedata
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crosscast.arrays import Flags, Floats
from crosscast.errors import UserError
from crosscast.experiment.schema import DataSettings
from crosscast.read.cells import (
    FLAG,
    MISSING,
    STARS,
    Column,
    encode,
    has_mark,
    is_text,
    labels,
    sample,
    tidy,
)
from crosscast.read.specification import TableFormat
from crosscast.read.table import Table

TRUTH = dict.fromkeys(("true", "yes", "wahr", "vrai"), 1.0) | dict.fromkeys(
    ("false", "no", "falsch", "faux"), 0.0
)
OTHER_MARK = {".": ",", ",": "."}

_USUALLY_MISSING = pa.array(["", "NA", "N/A", "NULL", "null", "-"])
_CURRENCY = r"(?:[A-Z]{0,2}[$¢£¥\u20a0-\u20bf]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|kr\.?|zł|Kč|Rs\.?|元|円)"
DIGITS = r"[.,]?\d(?:[\d.,' ]*\d)?\.?(?:[eE][-+]?\d+)?"
"""A number without its affix, which is the signs and the unit that stand around it."""
_AFFIX = re.compile(rf"'?(\(?[-+]?) ?({_CURRENCY})? ?([-(]?)#(\)?) ?({_CURRENCY}|%)?([-)]?)")
CONVENTIONS = {
    mark: rf"^(?:[1-9]\d{{0,2}}(?:[{group}' ]\d{{3}})+|[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}}|\d*)"
    rf"(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?$"
    for mark, group in OTHER_MARK.items()
}
_ACCOUNTING_ZERO = re.compile(rf" ?-   |\s*({_CURRENCY}\s*-|-\s*{_CURRENCY})\s*")
"""How the accounting formats of spreadsheets show 0."""


def declared_missing(settings: DataSettings) -> set[str]:
    return {marker.strip().casefold() for marker in settings.missing}


def is_number(cell: str) -> bool:
    return _sign_and_unit(re.sub(DIGITS, "#", cell, count=1)) is not None and "#" not in cell


def read_numbers(table: Table, form: TableFormat, name: str, settings: DataSettings, key: str) -> Floats:
    column, mark = table.columns[name], "," if name in form.decimal_commas else "."
    if pa.types.is_temporal(column.type):
        raise _not_a_number(table, name, column.is_valid().to_numpy(), key)
    if is_text(column):
        values = _read_plain(column, mark)
        values = _read_dressed(table, name, settings, mark, key) if values is None else values
    else:
        values = column.cast(pa.float64(), safe=False).to_numpy()
    for marker in settings.missing:
        with suppress(ValueError):
            number = float(marker.replace(mark, "."))
            values = np.where((values == number) | (values == np.float32(number)), np.nan, values)
    if (infinite := np.isinf(values)).any():
        raise _not_a_number(table, name, infinite, key)
    return values


def split_numbers(cells: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The digits of each cell, and its affix with # in their place. Both are null where it has no number."""
    parts = pc.extract_regex(_standard(cells), rf"^(?P<before>\D*?)(?P<digits>{DIGITS})(?P<after>\D*)$")
    before, digits, after = (pc.struct_field(parts, name) for name in ("before", "digits", "after"))
    return digits, pc.binary_join_element_wise(before, after, pa.scalar("#", before.type))


def _read_plain(column: Column, mark: str) -> Floats | None:
    """The quick way, for nothing but digits, signs and the usual blanks."""
    if mark == "," and has_mark(column, "."):
        return None
    absent = pc.is_in(column, _USUALLY_MISSING)
    plain = pc.if_else(absent, None, column) if pc.any(absent).as_py() else column
    plain = plain if mark == "." else pc.replace_substring(plain, ",", ".")
    try:
        sample(plain).cast(pa.float64())  # Arrow is slow to fail.
        return plain.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None


def _read_dressed(table: Table, name: str, settings: DataSettings, mark: str, key: str) -> Floats:
    """Arrow handles the digits of the distinct cells, and Python the few forms of affix around them."""
    codes, cells = encode(table.columns[name])
    flagged = pc.match_substring_regex(cells, FLAG).to_numpy(zero_copy_only=False)
    cells = pc.replace_substring_regex(cells, FLAG, r"\1\2")
    values, is_word = _read_words(cells, settings)
    digits, around = split_numbers(cells)
    digits = pc.if_else(is_word, "0", digits)
    dress_codes, affixes = labels(pc.if_else(is_word, "#", around))
    meanings = [_sign_and_unit(affix) or (np.nan, "") for affix in affixes]
    signs, units = (np.array(each)[dress_codes] for each in zip(*meanings, strict=True))
    if np.isnan(signs).any():
        raise _not_a_number(table, name, np.isnan(signs)[codes], key)

    fits = pc.match_substring_regex(digits, CONVENTIONS[mark])
    if fits.false_count:
        wrong = ~fits.to_numpy(zero_copy_only=False)[codes]
        raise _not_a_number(table, name, wrong, key, f' with the decimal mark "{mark}"')
    for old, new in ((OTHER_MARK[mark], ""), ("'", ""), (" ", ""), (",", ".")):
        digits = pc.replace_substring(digits, old, new)
    numbers = digits.cast(pa.float64()).to_numpy()

    used = {unit for _, unit in meanings if unit}
    if (wrong := _unlike_flags(flagged & ~is_word, numbers, ~flagged & ~is_word, cells, bool(used))).any():
        raise _not_a_number(table, name, wrong[codes], key)
    if "%" in used and ((units == "") & (numbers > 0) & (numbers < 1)).any():
        used.add("fractions")
    if len(used) > 1:
        raise UserError(f'"{name}" in {table.name} mixes {" and ".join(sorted(used))}. Use one unit.', key)
    return np.where(is_word, values, signs * numbers)[codes]


def _unlike_flags(flagged: Flags, numbers: Floats, bare: Flags, cells: pa.Array, has_unit: bool) -> Flags:
    """The cells whose letters are units, as in 1.5 bn or 66 p.

    Flags mark a few figures that are like the others; or any figures, where a colon stands for no value.
    """
    if not flagged.any() or pc.any(pc.equal(pc.utf8_trim_whitespace(cells), ":")).as_py():
        return np.zeros(len(flagged), bool)
    if has_unit or bare.sum() <= flagged.sum():
        return flagged
    return (
        flagged
        & (numbers > 0)
        & ((10 * numbers < numbers[bare].min()) | (numbers > 10 * numbers[bare].max()))
    )


def _read_words(cells: pa.Array, settings: DataSettings) -> tuple[Floats, Flags]:
    """The values of the cells that are not spelled in digits, and which those are."""
    declared = declared_missing(settings)
    meanings = TRUTH | dict.fromkeys(MISSING | STARS | declared, np.nan)
    listed = pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(cells)), pa.array(list(meanings), cells.type))
    worded = pc.or_(listed, pc.invert(pc.match_substring_regex(cells, r"\d")))
    values, is_word = np.full(len(cells), np.nan), np.zeros(len(cells), bool)
    aligned = len(pc.utf8_length(cells).unique()) == 1  # Then the spaces after a dash are only padding.
    for index, cell in zip(np.flatnonzero(worded), cells.filter(worded).to_pylist(), strict=True):
        word = tidy(cell).casefold()
        if _ACCOUNTING_ZERO.fullmatch(cell) and word not in declared and not (aligned and word == "-"):
            values[index], is_word[index] = 0, True
        elif word in meanings:
            values[index], is_word[index] = meanings[word], True
    return values, is_word


def _standard(cells: pa.Array) -> pa.Array:
    """With one kind of digit, space and apostrophe; 12.– and ="12" become 12, and Rs.12 is not a fraction."""
    if not pc.all(pc.string_is_ascii(cells)).as_py():
        cells = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "’", "'")
        if pc.match_substring_regex(cells, r"[^\P{Nd}0-9]").true_count:
            cells = pa.array(re.sub(r"\d", lambda digit: str(int(digit[0])), c) for c in cells.to_pylist())
    return pc.replace_substring_regex(cells, r'(\d)[.,][-–]{1,2}|^="(.*)"$|(Rs|kr)\.', r"\1\2\3")


def _sign_and_unit(affix: str) -> tuple[float, str] | None:
    """For a cell with # in place of its digits."""
    match = _AFFIX.fullmatch(re.sub("[−–]", "-", unicodedata.normalize("NFKC", affix)))
    signs = "".join(match.group(1, 3, 4, 6)) if match else None
    if match is None or signs not in ("", "+", "-", "()"):
        return None
    return -1.0 if signs in ("-", "()") else 1.0, match[2] or match[5] or ""


def _not_a_number(table: Table, name: str, wrong: Flags, key: str, detail: str = "") -> UserError:
    cell = table.cell(name, wrong.argmax())[:60]
    return UserError(
        f'{table.where(wrong.argmax())}: "{cell}" in "{name}" is not a number{detail}. '
        f'Correct it, or, if it stands for no value, add `missing: ["{cell}"]`.',
        key,
    )
