"""Loads a worksheet whose layout is known."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook, MergedCellsNotSupported

from crosscast.read.cells import Column, as_text
from crosscast.read.parse.formulas import UNSAVED
from crosscast.read.table import Layout, Table, laid_out


def open_sheet(book: CalamineWorkbook, name: str) -> CalamineSheet:
    return book.get_sheet_by_name(name, load_merged_cells=not str(book.path).lower().endswith(".ods"))


def merged_cells(sheet: CalamineSheet) -> list[tuple[tuple[int, int], tuple[int, int]]]:
    try:
        return sheet.merged_cell_ranges
    except MergedCellsNotSupported:  # calamine does not read those of an OpenDocument file.
        return []


def load_sheet(
    sheet: CalamineSheet, file: str, layout: Layout, wanted: Sequence[str], unsaved: Sequence[tuple[int, int]]
) -> Table:
    assert layout.first_row
    rows, start = sheet.to_python(skip_empty_area=False), layout.first_row - 1
    for at, column in unsaved:
        if column < len(layout.columns):
            # calamine ends the sheet at its last value.
            rows += ([""] * len(layout.columns) for _ in range(at + 1 - len(rows)))
            rows[at][column] = UNSAVED
    places = {name: position for position, name in enumerate(layout.columns)}
    labels = {places[name] for name in layout.merged_labels}
    for (top, left), (bottom, _) in merged_cells(sheet):
        if top >= start and left in labels:
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    return laid_out(
        file, layout, {name: _column([row[places[name]] for row in rows[start:]]) for name in wanted}
    )


def _column(cells: Sequence[Any]) -> Column:
    """Numbers stay numbers, so that 1.234 leaves no doubt."""
    filled = [None if cell == "" else cell for cell in cells]
    if set(map(type, filled)) <= {float, int, type(None)}:
        return pa.chunked_array([filled], pa.float64())
    return pa.chunked_array([list(map(as_text, cells))], pa.string())
