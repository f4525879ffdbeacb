"""Finds the layout of a workbook: its sheet, and the table on it."""

from dataclasses import replace

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from crosscast.errors import UserError, suggest
from crosscast.experiment.schema import DataSettings
from crosscast.read.cells import as_text
from crosscast.read.headings import fold, match_name
from crosscast.read.parse.workbook import merged_cells, open_sheet
from crosscast.read.sniff.header import find_table
from crosscast.read.table import HEAD, Layout, Table


def sniff_sheet(sheet: CalamineSheet, settings: DataSettings, file: str) -> Table:
    """The first rows of the sheet's table, with its layout."""
    rows = sheet.to_python(skip_empty_area=False, nrows=HEAD)
    head = find_table([list(map(as_text, row)) for row in rows], settings, file, Layout(sheet=sheet.name))
    names, body = head.layout.columns, rows[head.rows[0] - 1 :] if len(head) else []
    # A label that is merged down several rows belongs to each of them; an amount is not to be counted again.
    amounts = {match_name(name, names) for name in settings.target}
    if None in amounts:  # With `all`, or times across the top, the target has no heading of its own.
        amounts.update(
            name for row in body for name, cell in zip(names, row, strict=False) if type(cell) is float
        )
    merged = {left for (top, left), (bottom, _) in merged_cells(sheet) if bottom > top}
    labels = tuple(name for at, name in enumerate(names) if at in merged and name not in amounts)
    return replace(head, layout=replace(head.layout, merged_labels=labels))


def choose_sheet(book: CalamineWorkbook, settings: DataSettings, file: str) -> CalamineSheet:
    """The longest that holds the target: beside the data there may be a cover, notes or a summary."""
    listed = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in listed]
    if settings.sheet is not None:
        if name := match_name(settings.sheet, names):
            return open_sheet(book, name)
        raise UserError(
            f'no sheet "{settings.sheet}" in {file}. {suggest(settings.sheet, names)}', "data.sheet"
        )
    visible = [sheet.name for sheet in listed if sheet.visible == SheetVisibleEnum.Visible]
    sheets = [open_sheet(book, name) for name in visible or names]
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
