"""Excel and OpenDocument workbooks."""

from dataclasses import replace
from pathlib import Path

from python_calamine import CalamineWorkbook

from crosscast.experiment.schema import DataSettings
from crosscast.read.files.wanted import wanted_columns
from crosscast.read.headings import has_time_name, match_name, named_columns
from crosscast.read.parse.formulas import refuse_unsaved_formulas
from crosscast.read.parse.workbook import load_sheet
from crosscast.read.sniff.workbook import choose_sheet, sniff_sheet
from crosscast.read.table import Table


def read_spreadsheet(path: Path, settings: DataSettings) -> Table:
    with CalamineWorkbook.from_path(path) as book:
        sheet = choose_sheet(book, settings, path.name)
    head = sniff_sheet(sheet, settings, path.name)
    wanted = wanted_columns(head, settings)
    table = load_sheet(sheet, path.name, head.layout, wanted)
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        refuse_unsaved_formulas(path, table, _with_a_role(table, settings))
    return replace(table, first_cells=head.first_cells)


def _with_a_role(table: Table, settings: DataSettings) -> list[str]:
    """With `all`, or times across the top, that may be any column."""
    if not all(match_name(name, table.columns) for name in settings.target):
        return list(table.columns)
    named = {match_name(name, table.columns) for _, name in named_columns(settings)}
    return [
        name for name in table.columns if name in named or (settings.time is None and has_time_name(name))
    ]
