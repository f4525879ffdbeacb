"""A program that writes formulas into a workbook does not work them out, so they read as blank or 0."""

import re
from collections.abc import Collection
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree
from zipfile import ZipFile

from crosscast.errors import UserError
from crosscast.read.cells import TOTAL
from crosscast.read.table import Table

_FORMULA = re.compile(
    rb'<c r="(?P<column>[A-Z]+)(?P<row>\d+)"(?P<type>[^>]*)><f\b[^>]*(?:/>|>(?P<formula>[^<]*)</f>)'
    rb"(?:<v>(?P<value>[^<]+))?"
)


def refuse_unsaved_formulas(path: Path, table: Table, names: Collection[str]) -> None:
    """In these columns of a table from an xlsx file. calamine does not tell a formula from its value."""
    with ZipFile(path) as book:
        formulas = list(_FORMULA.finditer(book.read(_sheet_part(book, table.layout.sheet))))
        pending = b'fullCalcOnLoad="1"' in book.read("xl/workbook.xml")
    zeros = pending and all(each["value"] == b"0" for each in formulas)
    columns = {_letters(at): name for at, name in enumerate(table.layout.columns) if name in names}
    for each in formulas:
        name, row = columns.get(each["column"]), int(each["row"]) - (table.layout.first_row or 1)
        if not name or row < 0 or not (zeros or (each["value"] is None and b'"str"' not in each["type"])):
            continue
        # Totals are skipped in any case.
        is_total = re.search(rb"\(\$?(%s)\$?\d+:\$?\1\$?\d+\)$" % each["column"], each["formula"] or b"")
        if not is_total and not (
            row < len(table) and any(TOTAL.search(table.cell(n, row)) for n in table.columns)
        ):
            cell = (each["column"] + each["row"]).decode()
            raise UserError(
                f'{table.name}, cell {cell}: the formulas in "{name}" have no saved values. '
                "Open the workbook in Excel or LibreOffice, recalculate it and save it.",
                "data.path",
            )


def _sheet_part(book: ZipFile, name: str | None) -> str:
    sheets = ElementTree.fromstring(book.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    sheet = next(each for each in sheets if each.get("name") == name)
    link = next(value for key, value in sheet.attrib.items() if key.endswith("}id"))
    links = ElementTree.fromstring(book.read("xl/_rels/workbook.xml.rels"))
    target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
    return str(PurePosixPath("/xl", target)).lstrip("/")


def _letters(position: int) -> bytes:
    """A, B ... Z, AA ..."""
    before, last = divmod(position, 26)
    return (_letters(before - 1) if before else b"") + bytes([ord("A") + last])
