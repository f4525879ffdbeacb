"""Excel and OpenDocument workbooks."""

from dataclasses import replace
from pathlib import Path

from python_calamine import CalamineWorkbook

from crosscast.read.files.wanted import Request, wanted_columns
from crosscast.read.parse.formulas import unsaved_formulas
from crosscast.read.parse.workbook import load_sheet
from crosscast.read.sniff.workbook import choose_sheet, sniff_sheet
from crosscast.read.table import Table


def read_spreadsheet(path: Path, settings: Request) -> Table:
    with CalamineWorkbook.from_path(path) as book:
        sheet = choose_sheet(book, settings, path.name)
    head = sniff_sheet(sheet, settings, path.name)
    unsaved = unsaved_formulas(path, sheet.name) if path.suffix.lower() in (".xlsx", ".xlsm") else []
    table = load_sheet(sheet, path.name, head.layout, wanted_columns(head, settings), unsaved)
    return replace(table, first_cells=head.first_cells)
