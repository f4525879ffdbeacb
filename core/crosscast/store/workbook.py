"""Tables as the sheets of an Excel workbook."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZipFile

import numpy as np
import pandas as pd

from crosscast.arrays import finite_mean
from crosscast.errors import UserError

MOST_ROWS, MOST_COLUMNS = 1_048_575, 16_384
MARK = b"Written by Crosscast"
"""The archive's comment. A spreadsheet drops it on saving, so an edited workbook is not taken for ours."""
DAY, MINUTE, SECOND = "yyyy-mm-dd", "yyyy-mm-dd hh:mm", "yyyy-mm-dd hh:mm:ss"


class Sheet(NamedTuple):
    table: pd.DataFrame
    """Its headings may be times."""
    fixed: int
    """The first columns, which name each row and stay in view."""
    alike_in_rows: bool = False
    """Whether a row's numbers share a unit, and so their decimals. If not, a column's do."""


def write_workbook(path: Path, sheets: Mapping[str, Sheet]) -> None:
    from xlsxwriter import Workbook

    for name, (table, *_) in sheets.items():
        if len(table) > MOST_ROWS or table.shape[1] > MOST_COLUMNS:
            size = f"{len(table):,} rows and {table.shape[1]:,} columns"
            raise UserError(
                f"the sheet {name} would have {size}, more than Excel holds. Write .parquet instead."
            )
    with path.open("wb") as file, Workbook(file, {"constant_memory": True}) as book:
        writer = _Writer(book)
        for name, sheet in sheets.items():
            writer.add(name, sheet)
    with ZipFile(path, "a") as archive:
        archive.comment = MARK


def is_untouched_workbook(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(2)
        file.seek(max(path.stat().st_size - len(MARK), 0))
        return start == b"PK" and file.read() == MARK


class _Writer:
    def __init__(self, book: Any) -> None:
        self.book, self._formats = book, dict[tuple[str, bool], Any]()

    def add(self, name: str, sheet: Sheet) -> None:
        table, page = sheet.table, self.book.add_worksheet(name)
        numbers = np.array([dtype.kind == "f" for dtype in table.dtypes])
        sizes = finite_mean(np.abs(table.loc[:, numbers].to_numpy(float)), 1 if sheet.alike_in_rows else 0)
        shapes = [_number_format(each) for each in sizes]
        times: list[Any] = [each for each in table.columns if isinstance(each, pd.Timestamp)]
        times += [
            time for _, each in table.items() if each.dtype.kind == "M" for time in each.dropna().unique()
        ]
        clock = _time_format(times)
        for column, (heading, values) in enumerate(table.items()):
            shown = len(clock) if isinstance(heading, pd.Timestamp) or values.dtype.kind == "M" else 10
            texts = [str(heading), *values[:200].astype(str)] if values.dtype.kind == "O" else [""]
            named = len(heading) if isinstance(heading, str) else 0
            page.set_column(column, column, min(max(shown, named, *map(len, texts)) + 4, 80))
            self._write(page, 0, column, heading, "General", clock, bold=True)
        places = np.cumsum(numbers) - 1
        for row, cells in enumerate(table.itertuples(index=False, name=None)):
            for column, cell in enumerate(cells):
                shape = shapes[row if sheet.alike_in_rows else places[column]] if numbers[column] else "#,##0"
                self._write(page, row + 1, column, cell, shape, clock)
        page.freeze_panes(1, sheet.fixed)
        page.autofilter(0, 0, len(table), table.shape[1] - 1)

    def _write(
        self, page: Any, row: int, column: int, cell: Any, shape: str, clock: str, bold: bool = False
    ) -> None:
        if isinstance(cell, pd.Timestamp) and cell.year > 1900:  # Excel has no earlier dates, and no zones
            page.write_datetime(
                row, column, cell.tz_localize(None).to_pydatetime(), self._format(clock, bold)
            )
        elif isinstance(cell, str | pd.Timestamp):
            page.write_string(row, column, str(cell), self._format("@", bold))
        elif math.isfinite(cell):
            page.write_number(row, column, cell, self._format(shape, bold))

    def _format(self, shape: str, bold: bool) -> Any:
        if (shape, bold) not in self._formats:
            self._formats[shape, bold] = self.book.add_format({"num_format": shape, "bold": bold})
        return self._formats[shape, bold]


def _number_format(size: float) -> str:
    """About three significant digits for a number of this size. The cell keeps them all."""
    decimals = 2 - math.floor(math.log10(size)) if 0 < size < 100 else 0
    return "0.00E+00" if decimals > 6 else "#,##0" + "." * (decimals > 0) + "0" * decimals


def _time_format(times: list[pd.Timestamp]) -> str:
    if any(each.second for each in times):
        return SECOND
    return MINUTE if any(each.hour or each.minute for each in times) else DAY
