"""Excel and OpenDocument workbooks."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from crosscast.errors import UserError, suggest
from crosscast.experiment.schema import DataSettings
from crosscast.read.cells import as_text, fold
from crosscast.read.columns import match_name
from crosscast.read.layout import HEAD, find_layout


def read_spreadsheet(path: Path, settings: DataSettings) -> pd.DataFrame:
    with CalamineWorkbook.from_path(path) as book:
        sheets = {name: _records(book, name) for name in _sheet_names(book, settings.sheet, path.name)}
    targets = set(map(fold, settings.target))
    holding = [
        name
        for name, records in sheets.items()
        if any(targets.intersection(map(fold, record)) for record in records[:30])
    ]
    # Beside the data there may be a cover, notes or a summary, all of them shorter.
    name = max(holding or sheets, key=lambda name: len(sheets[name]))
    records = sheets[name]
    layout = find_layout(records[:HEAD], settings, path.name)
    body = records[layout.start :]
    columns = [pa.chunked_array([[row[at] for row in body]], pa.string()) for at in layout.needed]
    rivals = [other for other in holding if other != name and 2 * len(sheets[other]) > len(records)]
    if rivals:
        choices = ", ".join(f'"{each}"' for each in holding)
        raise UserError(f"{path.name} has such a table on the sheets {choices}. Name one.", "data.sheet")
    return layout.frame(columns, sheet=name if len(sheets) > 1 else None)


def _sheet_names(book: CalamineWorkbook, given: str | None, file: str) -> list[str]:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if given is None:
        return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible] or names
    if name := match_name(given, names):
        return [name]
    raise UserError(f'no sheet "{given}" in {file}. {suggest(given, names)}', "data.sheet")


def _records(book: CalamineWorkbook, name: str) -> list[list[str]]:
    rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
    return [list(map(as_text, row)) for row in rows]
