"""Excel and OpenDocument workbooks."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from crosscast.errors import UserError, suggest
from crosscast.experiment.schema import DataSettings
from crosscast.read.cells import Column, as_text
from crosscast.read.headings import fold, match_name
from crosscast.read.sniff.header import HEAD, find_layout
from crosscast.read.table import Table


def read_spreadsheet(path: Path, settings: DataSettings) -> Table:
    with CalamineWorkbook.from_path(path) as book:
        sheet = _choose_sheet(book, settings, path.name)
    rows = sheet.to_python(skip_empty_area=False)
    layout = find_layout([list(map(as_text, row)) for row in rows[:HEAD]], settings, path.name)
    # A label that is merged down several rows belongs to each of them; an amount is not to be counted again.
    targets = {match_name(name, layout.names) for name in settings.target}
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        if top >= layout.start and left in layout.needed:
            # With `all`, or times across the top, the target has no heading of its own.
            if layout.names[left] in targets or (None in targets and isinstance(rows[top][left], float)):
                continue
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    return layout.table([_column([row[at] for row in rows[layout.start :]]) for at in layout.needed])


def _choose_sheet(book: CalamineWorkbook, settings: DataSettings, file: str) -> CalamineSheet:
    """The longest that holds the target: beside the data there may be a cover, notes or a summary."""
    load = partial(book.get_sheet_by_name, load_merged_cells=True)
    listed = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in listed]
    if settings.sheet is not None:
        if name := match_name(settings.sheet, names):
            return load(name)
        raise UserError(
            f'no sheet "{settings.sheet}" in {file}. {suggest(settings.sheet, names)}', "data.sheet"
        )
    visible = [sheet.name for sheet in listed if sheet.visible == SheetVisibleEnum.Visible]
    sheets = list(map(load, visible or names))
    targets = set(map(fold, settings.target))
    holding = [
        sheet
        for sheet in sheets
        if any(fold(as_text(cell)) in targets for row in sheet.to_python(nrows=30) for cell in row)
    ]
    longest = max(holding or sheets, key=lambda sheet: sheet.height)
    if sum(2 * sheet.height > longest.height for sheet in holding) > 1:
        choices = ", ".join(f'"{sheet.name}"' for sheet in holding)
        raise UserError(f"{file} has such a table on the sheets {choices}. Name one.", "data.sheet")
    return longest


def _column(cells: Sequence[Any]) -> Column:
    """Numbers stay numbers, so that 1.234 leaves no doubt."""
    filled = [None if cell == "" else cell for cell in cells]
    if set(map(type, filled)) <= {float, int, type(None)}:
        return pa.chunked_array([filled], pa.float64())
    return pa.chunked_array([list(map(as_text, cells))], pa.string())
