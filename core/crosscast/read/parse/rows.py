"""The rows of all the tables as arrays: a series, a time and values for each, in no particular order."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from crosscast.arrays import Flags, Floats, Ints
from crosscast.dataset.names import Key, series_name
from crosscast.experiment.schema import DataSettings
from crosscast.read.cells import join
from crosscast.read.headings import COVARIATES, WIDE_TARGET, named_columns
from crosscast.read.parse.clock import Clock, join_times
from crosscast.read.parse.formulas import refuse_unsaved
from crosscast.read.parse.junk import DataRows, data_rows, drop_summed_totals, note_skipped
from crosscast.read.parse.labels import read_category, read_keys
from crosscast.read.parse.numbers import read_numbers
from crosscast.read.parse.shape import named_table, totals_across
from crosscast.read.specification import Specification, TableFormat
from crosscast.read.table import Table, filter_tables, with_rows


@dataclass(frozen=True)
class Rows:
    names: list[str]
    keys: list[Key]
    """For each series, its value in each `series` column."""
    series: Ints
    targets: dict[str, Floats]
    covariates: dict[str, Floats]
    categories: dict[str, tuple[str, ...]]
    clock: Clock | None
    sources: list[tuple[str, pd.Index[Any], list[int]]]
    """Each table's name, what to call its rows, and the rows at which its header stands again."""
    count: int
    """The rows that were read, before `start` and `end`."""

    def source(self, row: int | np.integer[Any]) -> tuple[str, Any, list[int]]:
        position = int(row)
        for name, rows, headers in self.sources:
            if position < len(rows):
                return name, rows[position], headers
            position -= len(rows)
        raise IndexError(row)

    def where(self, row: int | np.integer[Any]) -> str:
        return "{}, row {}".format(*self.source(row))

    def observed(self) -> Flags:
        return ~np.logical_and.reduce([np.isnan(values) for values in self.targets.values()])

    def filter(self, keep: Flags) -> Rows:
        used = np.flatnonzero(np.bincount(self.series[keep]))
        parts = np.split(keep, np.cumsum([len(rows) for _, rows, _ in self.sources])[:-1])
        return replace(
            self,
            names=[self.names[each] for each in used],
            keys=[self.keys[each] for each in used],
            series=np.searchsorted(used, self.series[keep]),
            targets={name: values[keep] for name, values in self.targets.items()},
            covariates={name: values[keep] for name, values in self.covariates.items()},
            clock=self.clock and self.clock.compact(keep),
            sources=[
                (name, rows[part], at) for (name, rows, at), part in zip(self.sources, parts, strict=True)
            ],
        )

    def melted(self) -> Rows:
        """A wide table as a long one: the rows again for each target."""
        count = len(self.targets)
        return replace(
            self,
            names=[series_name((*key, name)) for key in self.keys for name in self.targets],
            keys=[key for key in self.keys for _ in self.targets],
            series=(self.series * count + np.arange(count, dtype=np.int32)[:, None]).ravel(),
            targets={WIDE_TARGET: np.concatenate(list(self.targets.values()))},
            covariates={name: np.tile(values, count) for name, values in self.covariates.items()},
            clock=None,
            sources=self.sources * count,
        )


def parse(tables: list[Table], specification: Specification, notes: list[str]) -> Rows:
    settings, forms, known = specification.settings, specification.tables, specification.known
    parts = [_data_rows(table, form, settings, notes) for table, form in zip(tables, forms, strict=True)]
    tables = [part.table for part in parts]
    count, clock = sum(map(len, with_rows(tables))), None
    if form := forms[0].time:
        clock = join_times(
            [part.times for part in parts if part.times], form.kind == "steps", settings.timezone
        )
        if settings.start or settings.end:
            keep = clock.within_span(settings)
            clock, tables = clock.compact(keep), filter_tables(tables, keep)
    for table in tables:
        refuse_unsaved(table, (name for _, name in named_columns(settings)))

    def values(name: str, role: str) -> Floats:
        read = _counts if role == "target" and settings.aggregate == "count" else read_numbers
        return join([read(*each, name, settings, f"data.{role}") for each in zip(tables, forms, strict=True)])

    covariates, categories = {}, {}
    # Arrow lets go of the interpreter, so the ids are read while the numbers are.
    with ThreadPoolExecutor(1) as pool:
        ids = pool.submit(read_keys, tables, settings, known)
        for role, name in named_columns(settings):
            if name in specification.categories and role in COVARIATES:
                covariates[name], categories[name] = read_category(
                    tables, name, settings, known.get(name, ()), notes
                )
            elif role in COVARIATES:
                covariates[name] = values(name, role)
        targets = {name: values(name, "target") for name in settings.target}
    keys, series = ids.result()
    sources = [(table.name, table.rows, part.headers) for table, part in zip(tables, parts, strict=True)]
    return Rows(
        list(map(series_name, keys)), keys, series, targets, covariates, categories, clock, sources, count
    )


def _data_rows(table: Table, form: TableFormat, settings: DataSettings, notes: list[str]) -> DataRows:
    if form.across:
        note_skipped(table, np.flatnonzero(totals_across(table, form.across)), notes)
    table = drop_summed_totals(named_table(table, form, settings), form, settings, notes)
    return data_rows(table, form.time, settings, notes)


def _counts(table: Table, form: TableFormat, name: str, settings: DataSettings, key: str) -> Floats:
    """1 for each row. Where the table has the target's column, a blank in it makes the row a plan."""
    return np.ones(len(table)) if name in form.absent else np.where(table.blank_rows([name]), np.nan, 1.0)
