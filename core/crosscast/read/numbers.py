"""Numbers as people write them: 1,234.5 or 1.234,5 or $12 or (3), with one convention to a column."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crosscast.arrays import Floats
from crosscast.errors import UserError
from crosscast.experiment.schema import DataSettings
from crosscast.read.cells import MISSING, Column, is_text, labels, sample
from crosscast.read.table import Table

TRUTH = {
    "true": 1.0,
    "false": 0.0,
    "yes": 1.0,
    "no": 0.0,
    "wahr": 1.0,
    "falsch": 0.0,
    "vrai": 1.0,
    "faux": 0.0,
}

_CURRENCY = r"(?:[A-Z]{0,2}[$¢£¥\u20a0-\u20bf]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|kr\.?|zł|Kč|Rs\.?|元|円)"
_DRESSED = re.compile(
    rf"'?(?P<open>\()?(?P<sign>[-+])? ?(?P<before>{_CURRENCY})? ?(?P<inner>[-(])?"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?(?:[eE][-+]?\d+)?)"
    rf" ?(?P<after>{_CURRENCY}|%)?(?P<close>[-)])?"
)
_SIGNS = str.maketrans("−–’", "--'")


def _convention(mark: str, group: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{group}' ]\d{{3}})+|[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}}"
    return re.compile(rf"(?:{grouped}|\d*)(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?")


_CONVENTIONS = {".": _convention(".", ","), ",": _convention(",", ".")}
_TO_PLAIN = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}


class NotANumberError(UserError):
    """A cell of text in a column of numbers."""


def undress(text: str) -> tuple[float, str, str] | None:
    """A number's sign, its digits with their marks, and its currency or percent sign."""
    match = _DRESSED.fullmatch(unicodedata.normalize("NFKC", text).translate(_SIGNS).strip())
    if not match:
        return None
    signs = "".join(match[part] or "" for part in ("open", "sign", "inner", "close"))
    if signs not in ("", "+", "-", "()"):
        return None
    return -1.0 if signs in ("-", "()") else 1.0, match["digits"], match["before"] or match["after"] or ""


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks that some cell leaves no doubt about."""
    marks: set[str] = set()
    for cell in cells:
        if ("." in cell or "," in cell) and (parts := undress(cell)):
            fitting = [mark for mark, pattern in _CONVENTIONS.items() if pattern.fullmatch(parts[1])]
            marks.update(fitting if len(fitting) == 1 else ())
    return marks


def markers(settings: DataSettings) -> set[str]:
    return {marker.strip().casefold() for marker in settings.missing}


def read_numbers(table: Table, name: str, settings: DataSettings, key: str) -> Floats:
    column = table.columns[name]
    values, mark = _read_plain(column, settings), "."
    if values is None:
        values, mark = _read_dressed(table, name, settings, key)
    for marker in settings.missing:
        with suppress(ValueError):
            number = float(marker.replace(mark, "."))
            values = np.where((values == number) | (values == np.float32(number)), np.nan, values)
    if (infinite := np.isinf(values)).any():
        row = infinite.argmax()
        raise UserError(_not_a_number(table, name, row), key)
    return values


def _read_plain(column: Column, settings: DataSettings) -> Floats | None:
    """The quick way, for typed columns and for text that Arrow can convert."""
    if pa.types.is_temporal(column.type):
        return None
    if is_text(column):
        if settings.decimal == ",":
            return None
        if settings.decimal is None and "." not in decimal_marks(labels(sample(column, 40))[1]):
            pointed = pc.match_substring(column, ".")
            if pc.any(pointed).as_py() and not decimal_marks(labels(sample(column.filter(pointed)))[1]):
                return None
        absent = pc.is_in(column, pa.array(["", "NA", "N/A", "NULL", "null", "-"], column.type))
        column = pc.if_else(absent, None, column) if pc.any(absent).as_py() else column
    try:
        return column.cast(pa.float64(), safe=False).to_numpy()
    except pa.ArrowException:
        return None


def _read_dressed(table: Table, name: str, settings: DataSettings, key: str) -> tuple[Floats, str]:
    """The values, and the decimal mark that they were written with."""
    codes, cells = labels(table.columns[name])
    absent = MISSING | markers(settings)
    values = np.full(len(cells), np.nan)
    numbers = {}
    for index, cell in enumerate(cells):
        folded = cell.casefold()
        if folded in TRUTH:
            values[index] = TRUTH[folded]
        elif parts := undress(cell):
            if folded not in absent:
                numbers[index] = parts
        elif folded not in absent and re.sub(_CURRENCY, "", cell).strip() != "-":
            raise NotANumberError(_not_a_number(table, name, (codes == index).argmax()), key)
    if len(units := {unit for _, _, unit in numbers.values() if unit}) > 1:
        raise UserError(f'"{name}" in {table.name} mixes {" and ".join(sorted(units))}. Use one unit.', key)
    mark = settings.decimal or _decimal_mark(table, name, [digits for _, digits, _ in numbers.values()])
    for index, (sign, digits, _) in numbers.items():
        if not _CONVENTIONS[mark].fullmatch(digits):
            problem = _not_a_number(
                table, name, (codes == index).argmax(), f' with the decimal mark "{mark}"'
            )
            raise NotANumberError(problem, key)
        values[index] = sign * float(digits.translate(_TO_PLAIN[mark]))
    return values[codes], mark


def _decimal_mark(table: Table, name: str, numbers: Collection[str]) -> str:
    marked = [digits for digits in numbers if "." in digits or "," in digits]
    fits = {mark: sum(map(bool, map(pattern.fullmatch, marked))) for mark, pattern in _CONVENTIONS.items()}
    if not marked or fits["."] != fits[","] or fits["."] < len(marked):
        return max(fits, key=lambda mark: fits[mark])
    # Every mark is followed by exactly three digits, as in 1.234 or 1,234.
    mark, other = (".", ",") if "." in marked[0] else (",", ".")
    separator = table.hints.get("separator", ",")
    # A fixed number of decimals would have written 987.000, and a free number would have written 1.25.
    thousands = len(marked) >= 5 and any(len(digits) == 3 for digits in numbers)
    if hinted := table.hints.get("decimal"):
        if not (thousands and hinted == mark):
            return hinted
    elif thousands and (mark == "," or separator == ";"):
        return other
    elif not thousands and (separator == "," or (mark == "." and separator != ";")):
        return "."
    raise UserError(
        f'in "{name}" of {table.name}, {marked[0]} could be {marked[0].replace(mark, "")} or a number '
        f'with decimals. Set `decimal: "{other}"` for the first, or `decimal: "{mark}"` for the second.',
        "data.decimal",
    )


def _not_a_number(table: Table, name: str, row: np.intp, detail: str = "") -> str:
    cell = table.cell(name, row)[:60]
    return (
        f'{table.where(row)}: "{cell}" in "{name}" is not a number{detail}. '
        f'Correct it, or, if it stands for no value, add `missing: ["{cell}"]`.'
    )
