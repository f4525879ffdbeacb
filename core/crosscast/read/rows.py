"""The rows of all the tables as arrays: a series number and values for each, in no particular order."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from crosscast.arrays import Flags, Floats, Ints
from crosscast.dataset import Dataset
from crosscast.errors import UserError
from crosscast.experiment.schema import DataSettings
from crosscast.read.cells import MISSING, is_missing, is_text, labels
from crosscast.read.numbers import TRUTH, markers, read_numbers, undress
from crosscast.read.table import Table

WIDE_TARGET = "value"
Key = tuple[str, ...]


@dataclass(frozen=True)
class Rows:
    keys: list[Key]
    """For each series, its value in each `series` column; then, in a wide table, its column."""
    series: Ints
    targets: dict[str, Floats]
    covariates: dict[str, Floats]
    categories: dict[str, tuple[str, ...]]
    sources: list[tuple[str, "pd.Index[Any]"]]

    def where(self, row: int | np.integer[Any]) -> str:
        position = int(row) % sum(len(rows) for _, rows in self.sources)
        for name, rows in self.sources:
            if position < len(rows):
                return f"{name}, row {rows[position]}"
            position -= len(rows)
        raise IndexError(row)

    def observed(self) -> Flags:
        return ~np.logical_and.reduce([np.isnan(values) for values in self.targets.values()])

    def melted(self) -> "Rows":
        """A wide table as a long one: the rows again for each target."""
        count = len(self.targets)
        return replace(
            self,
            keys=[(*key, name) for key in self.keys for name in self.targets],
            series=(self.series * count + np.arange(count, dtype=np.int32)[:, None]).ravel(),
            targets={WIDE_TARGET: np.concatenate(list(self.targets.values()))},
            covariates={name: np.tile(values, count) for name, values in self.covariates.items()},
        )


def join(arrays: Sequence[Any]) -> Any:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def series_name(key: Key) -> str:
    if len(key) < 2:
        return key[0] if key else "all"
    # Quotes keep ("a / b", "c") apart from ("a", "b / c").
    quoted = (
        json.dumps(part, ensure_ascii=False) if " / " in f" {part} " or part[:1] == '"' else part
        for part in key
    )
    return " / ".join(quoted)


def natural(key: Key) -> tuple[Any, ...]:
    """Sorts 2 before 10."""
    runs = (re.split(r"(\d{1,18})", part.casefold()) for part in key)
    return [[int(run) if at % 2 else run for at, run in enumerate(each)] for each in runs], key


def read_rows(tables: list[Table], settings: DataSettings, saved: Dataset | None) -> Rows:
    keys, series = _read_keys(tables, settings.series, saved)

    def numbers(name: str, role: str) -> Floats:
        return join([read_numbers(table, name, settings, f"data.{role}") for table in tables])

    known = {each.name: each.categories for each in saved.covariates} if saved else {}
    covariates, categories = {}, {}
    for role in ("past", "future", "static"):
        for name in getattr(settings, role):
            if known[name] is None if name in known else not _is_category(tables, name, settings):
                covariates[name] = numbers(name, role)
            else:
                covariates[name], categories[name] = _read_category(
                    tables, name, settings, known.get(name) or ()
                )
    targets = {name: numbers(name, "target") for name in settings.target}
    return Rows(keys, series, targets, covariates, categories, [(table.name, table.rows) for table in tables])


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
        parts.append(np.array(lookup, np.int32)[codes])
    return join(parts), list(numbers)


def _read_keys(tables: list[Table], names: list[str], saved: Dataset | None) -> tuple[list[Key], Ints]:
    keys: list[Key] = [()]
    series: Ints = np.zeros(sum(map(len, tables)), np.int32)
    for name in names:
        known = saved.keys[name] if saved else ()
        codes, texts = _read_labels(tables, name, known)
        _refuse_blank_or_mangled(tables, name, texts, known)
        if len(keys) == 1:
            series, pairs = codes, np.arange(len(texts))
        else:
            series, pairs = pd.factorize(series.astype(np.int64) * len(texts) + codes)
        keys = [(*keys[pair // len(texts)], texts[pair % len(texts)]) for pair in pairs.tolist()]
    return keys, series.astype(np.int32, copy=False)


def _refuse_blank_or_mangled(tables: list[Table], name: str, texts: list[str], known: Sequence[str]) -> None:
    padded = {text.lstrip("0"): text for text in known if text.isdecimal()}
    mangled = set(texts).intersection(padded).difference(known)
    for table in tables if "" in texts or mangled else ():
        codes, cells = labels(table.columns[name])
        for text in {"", *mangled}.intersection(cells):
            where = table.where((codes == cells.index(text)).argmax())
            if text:
                problem = f'"{name}" is {text}, but was {padded[text]}. Put back the zeros that a spreadsheet drops.'
                raise UserError(f"{where}: {problem}", "data.series")
            raise UserError(f'{where} names no series: "{name}" is blank.', "data.series")


def _is_category(tables: list[Table], name: str, settings: DataSettings) -> bool:
    """Text, as opposed to numbers with a slip among them."""
    columns = [table.columns[name] for table in tables if is_text(table.columns[name])]
    cells = {cell for column in columns for cell in labels(pa.chunked_array([column.unique()[:2000]]))[1]}
    cells = {cell for cell in cells if not is_missing(cell) and cell.casefold() not in markers(settings)}
    if all(cell.casefold() in TRUTH for cell in cells):
        return False
    with_units = len(cells) > 30 and all(re.fullmatch(r"-?[\d.,]+ ?\D{1,5}", cell) for cell in cells)
    return not with_units and 2 * sum(undress(cell) is not None for cell in cells) <= len(cells)


def _read_category(
    tables: list[Table], name: str, settings: DataSettings, known: Sequence[str]
) -> tuple[Floats, tuple[str, ...]]:
    codes, texts = _read_labels(tables, name, known)
    absent = (MISSING - {"none", "nil"}) | (markers(settings) - {"none"})
    vocabulary = tuple(sorted({*known, *(text for text in texts if text.casefold() not in absent)}))
    return renumber(texts, vocabulary)[codes], vocabulary


def renumber(texts: Sequence[str], vocabulary: Sequence[str]) -> Floats:
    numbers = {text: number for number, text in enumerate(vocabulary)}
    return np.array([numbers.get(text, np.nan) for text in texts], np.float64)
