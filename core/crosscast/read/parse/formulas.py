"""A program that writes formulas into a workbook does not work them out, so they read as blank or 0."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import reduce
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree
from zipfile import ZipFile

import pyarrow.compute as pc

from crosscast.errors import UserError
from crosscast.read.cells import is_text
from crosscast.read.table import Table

UNSAVED = "a formula with no saved value"
"""Stands in such a cell, so that it is skipped with a footer or an unused column, and refused elsewhere."""

_FORMULA = re.compile(
    rb'<c r="(?P<column>[A-Z]+)(?P<row>\d+)"(?P<type>[^>]*)><f\b[^>]*(?:/>|>(?P<formula>[^<]*)</f>)'
    rb"(?:<v>(?P<value>[^<]+))?"
)


def unsaved_formulas(path: Path, sheet: str) -> list[tuple[int, int]]:
    """Their rows and columns in an xlsx file, from 0. calamine does not tell a formula from its value."""
    with ZipFile(path) as book:
        formulas = list(_FORMULA.finditer(book.read(_sheet_part(book, sheet))))
        pending = b'fullCalcOnLoad="1"' in book.read("xl/workbook.xml")
    # XlsxWriter saves 0 unless it is given a value. It is true if like formulas in its column have others.
    kinds = [(each["column"], re.sub(rb"\d+", b"", each["formula"] or b"")) for each in formulas]
    valued = Counter(kind for kind, each in zip(kinds, formulas, strict=True) if each["value"] != b"0")
    return [
        (int(each["row"]) - 1, reduce(lambda at, letter: 26 * at + letter - ord("@"), each["column"], 0) - 1)
        for kind, each in zip(kinds, formulas, strict=True)
        if (each["value"] is None and b'"str"' not in each["type"])
        or (each["value"] == b"0" and pending and valued[kind] < 2)
    ]


def refuse_unsaved(table: Table, names: Iterable[str]) -> None:
    for name in names if table.layout.sheet else ():
        if is_text(column := table.columns[name]) and (row := pc.index(column, UNSAVED).as_py()) >= 0:
            raise UserError(
                f'{table.where(row)}: "{name}" holds {UNSAVED}. '
                "Open the workbook in Excel or LibreOffice, recalculate it and save it.",
                "data.path",
            )


def _sheet_part(book: ZipFile, name: str) -> str:
    sheets = ElementTree.fromstring(book.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    sheet = next(each for each in sheets if each.get("name") == name)
    link = next(value for key, value in sheet.attrib.items() if key.endswith("}id"))
    links = ElementTree.fromstring(book.read("xl/_rels/workbook.xml.rels"))
    target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
    return str(PurePosixPath("/xl", target)).lstrip("/")
