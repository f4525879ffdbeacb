"""Columns of text: the ids that name series, and categories."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from crosscast.arrays import Floats, Ints
from crosscast.dataset.dataset import category_codes
from crosscast.dataset.names import Key
from crosscast.errors import UserError, some
from crosscast.experiment.schema import DataSettings
from crosscast.read.cells import MISSING, join, labels
from crosscast.read.parse.numbers import declared_missing
from crosscast.read.table import Table

_ROUNDED = re.compile(r"\d[.,]\d{1,5}E\+\d\d")


def _read_labels(tables: list[Table], name: str, known: Iterable[str]) -> tuple[Ints, list[str]]:
    """Each row's index into the distinct texts of a column."""
    # A file that Crosscast wrote has an apostrophe before anything that a spreadsheet would calculate.
    known = set(known)
    unescaped = {f"'{text}": text for text in known if f"'{text}" not in known}
    numbers: dict[str, int] = {}
    parts = []
    for table in tables:
        codes, cells = labels(table.columns[name])
        lookup = [numbers.setdefault(unescaped.get(cell, cell), len(numbers)) for cell in cells]
        parts.append(codes if lookup == list(range(len(cells))) else np.array(lookup, np.int32)[codes])
    return join(parts), list(numbers)


def read_keys(
    tables: list[Table], settings: DataSettings, earlier: dict[str, tuple[str, ...]]
) -> tuple[list[Key], Ints]:
    keys: list[Key] = [()]
    series: Ints = np.zeros(sum(map(len, tables)), np.int32)
    for name in settings.series:
        known = earlier.get(name, ())
        codes, texts = _read_labels(tables, name, known)
        _refuse_blank_or_mangled(tables, name, texts, known)
        if settings.aggregate != "auto" and (rounded := next(filter(_ROUNDED.fullmatch, texts), None)):
            problem = (
                f'"{name}" is {rounded}: a spreadsheet has rounded the ids, and different series would merge.'
            )
            raise UserError(f"{problem} Save them as text.", "data.series")
        for slip, usual in _slips(codes, texts, known).items():
            problem = f'"{name}" is "{slip}" in a few rows and "{usual}" in many. Spell a series in one way.'
            raise UserError(problem, "data.series")
        if len(keys) == 1:
            series, pairs = codes, np.arange(len(texts))
        else:
            series, pairs = pd.factorize(series.astype(np.int64) * len(texts) + codes)
        keys = [(*keys[pair // len(texts)], texts[pair % len(texts)]) for pair in pairs.tolist()]
    return keys, series.astype(np.int32, copy=False)


def plain_spelling(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().rstrip(".")


def _slips(codes: Ints, texts: list[str], known: Sequence[str]) -> dict[str, str]:
    """Rare spellings that differ from a usual one only in case, width or a full stop, each with that one."""
    plain = {text: plain_spelling(text) for text in (*texts, *known)}
    if len(set(plain.values())) == len(plain):
        return {}
    counts = dict(zip(texts, np.bincount(codes, minlength=len(texts)).tolist(), strict=True))
    counts |= dict.fromkeys(known, 10 * len(codes))
    usual = {plain[text]: text for text in sorted(counts, key=lambda text: (counts[text], text))}
    return {text: usual[plain[text]] for text in texts if 8 * counts[text] <= counts[usual[plain[text]]]}


def _refuse_blank_or_mangled(tables: list[Table], name: str, texts: list[str], known: Sequence[str]) -> None:
    padded = {text.lstrip("0"): text for text in known if text.isdecimal()}
    mangled = set(texts).intersection(padded).difference(known)
    for table in tables if "" in texts or mangled else ():
        codes, cells = labels(table.columns[name])
        for text in {"", *mangled}.intersection(cells):
            where = table.where((codes == cells.index(text)).argmax())
            if text:
                problem = f'"{name}" is {text}, but was {padded[text]}. Put back its leading zeros.'
                raise UserError(f"{where}: {problem}", "data.series")
            raise UserError(
                f'{where} names no series: "{name}" is blank. Fill it in on every row.', "data.series"
            )


def read_category(
    tables: list[Table], name: str, settings: DataSettings, known: Sequence[str], notes: list[str]
) -> tuple[Floats, tuple[str, ...]]:
    codes, texts = _read_labels(tables, name, known)
    if slips := _slips(codes, texts, known):
        notes.append(
            f'In "{name}", read ' + some(f'"{slip}" as "{usual}"' for slip, usual in slips.items()) + "."
        )
        texts = [slips.get(text, text) for text in texts]
    absent = (MISSING - {"none", "nil"}) | (declared_missing(settings) - {"none"})
    vocabulary = tuple(sorted({*known, *(text for text in texts if text.casefold() not in absent)}))
    return category_codes(texts, vocabulary)[codes], vocabulary
