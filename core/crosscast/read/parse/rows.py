"""The rows of all the tables as arrays: a series number and values for each, in no particular order."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from crosscast.arrays import Flags, Floats, Ints
from crosscast.dataset import Dataset
from crosscast.experiment.schema import DataSettings
from crosscast.read.cells import join
from crosscast.read.parse.labels import Key, is_category, read_category, read_keys
from crosscast.read.parse.numbers import read_numbers
from crosscast.read.table import Table

WIDE_TARGET = "value"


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


def read_rows(tables: list[Table], settings: DataSettings, saved: Dataset | None, notes: list[str]) -> Rows:
    keys, series = read_keys(tables, settings, saved)

    def numbers(name: str, role: str) -> Floats:
        return join([read_numbers(table, name, settings, f"data.{role}") for table in tables])

    known = {each.name: each.categories for each in saved.covariates} if saved else {}
    covariates, categories = {}, {}
    for role in ("past", "future", "static"):
        for name in getattr(settings, role):
            if known[name] is None if name in known else not is_category(tables, name, settings):
                covariates[name] = numbers(name, role)
            else:
                covariates[name], categories[name] = read_category(
                    tables, name, settings, known.get(name) or (), notes
                )
    targets = {name: numbers(name, "target") for name in settings.target}
    return Rows(keys, series, targets, covariates, categories, [(table.name, table.rows) for table in tables])
