"""Excel and OpenDocument workbooks."""

from dataclasses import replace
from pathlib import Path

from python_calamine import CalamineWorkbook

from crosscast.experiment.schema import DataSettings
from crosscast.read.parse.workbook import load_sheet
from crosscast.read.sniff.roles import needed_columns
from crosscast.read.sniff.workbook import choose_sheet, sniff_sheet
from crosscast.read.table import Table


def read_spreadsheet(path: Path, settings: DataSettings) -> Table:
    with CalamineWorkbook.from_path(path) as book:
        sheet = choose_sheet(book, settings, path.name)
    head = sniff_sheet(sheet, settings, path.name)
    wanted = [head.layout.columns[at] for at in needed_columns(head, settings)]
    return replace(load_sheet(sheet, path.name, head.layout, wanted), first_cells=head.first_cells)
