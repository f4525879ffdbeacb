"""Each kind of workbook, from a writer of its own."""

import io
import struct
from zipfile import ZipFile

import openpyxl
import pandas as pd
import pytest
import xlsxwriter
import xlwt
from numpy.testing import assert_array_equal

from crosscast.errors import UserError

DAYS = pd.date_range("2021-03-01", periods=8)
ROWS = [["date", "y", "x"], *([str(day.date()), day.day + 0.125, 2] for day in DAYS)]


def ods(rows, file):
    frame = pd.DataFrame(rows[1:], columns=rows[0]).assign(date=DAYS)
    frame.to_excel(file, engine="odf", index=False, startrow=2)


def xls(rows, file):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Sales")
    for at, row in enumerate(rows):
        for column, cell in enumerate(row):
            sheet.write(at, column, cell)
    book.save(file)


def xlsb(rows, file):
    """No library writes it. These are the records of [MS-XLSB] that a reader cannot do without."""

    def record(kind, body=b""):
        return bytes([kind] if kind < 128 else [kind & 127 | 128, kind >> 7]) + bytes([len(body)]) + body

    def text(value):
        return struct.pack("<I", len(value)) + value.encode("utf-16-le")

    cells = b""
    for at, row in enumerate(rows):
        cells += record(0, struct.pack("<I13x", at))
        for column, cell in enumerate(row):
            kind, value = (6, text(cell)) if isinstance(cell, str) else (5, struct.pack("<d", cell))
            cells += record(kind, struct.pack("<I4x", column) + value)
    size = record(148, struct.pack("<4I", 0, len(rows) - 1, 0, len(rows[0]) - 1))
    listed = record(156, struct.pack("<2I", 0, 1) + text("rId1") + text("Sales"))
    link = '<Relationships><Relationship Id="{}" Type="{}" Target="{}"/></Relationships>'
    types = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/"
    with ZipFile(file, "w") as book:
        book.writestr("_rels/.rels", link.format("rId1", types + "officeDocument", "xl/workbook.bin"))
        book.writestr("xl/workbook.bin", record(131) + record(143) + listed + record(144) + record(132))
        book.writestr(
            "xl/_rels/workbook.bin.rels", link.format("rId1", types + "worksheet", "worksheets/1.bin")
        )
        book.writestr(
            "xl/worksheets/1.bin", record(129) + size + record(145) + cells + record(146) + record(130)
        )


def by_openpyxl(rows, file):
    book = openpyxl.Workbook()
    book.active.append(["=1+1", "=2+2"])
    sheet = book.create_sheet("Sales")
    for row in rows:
        sheet.append(row)
    book.save(file)


def by_xlsxwriter(rows, file, saved=0):
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        for at, row in enumerate(rows):
            for column, cell in enumerate(row):
                sheet.write(at, column, cell, *([None, saved] if str(cell)[0] == "=" else []))


@pytest.fixture
def book(save):
    def book(writer, rows, suffix="xlsx", **options):
        writer(rows, content := io.BytesIO(), **options)
        return save(content.getvalue(), f"data.{suffix}")

    return book


@pytest.mark.parametrize("writer", [ods, xls, xlsb])
def test_other_kinds_of_workbook(read, book, writer):
    data = read(book(writer, ROWS, writer.__name__)).dataset
    assert list(data.grid.times(data.steps)) == list(DAYS)
    assert_array_equal(data.values[:, 0], DAYS.day + 0.125)


@pytest.mark.parametrize("writer", [by_openpyxl, by_xlsxwriter])
@pytest.mark.parametrize("first", [1, 6])
def test_formulas_without_values_are_named(read, book, writer, first):
    path = book(writer, [*ROWS[:first], *([day, "=C2*3", x] for day, _, x in ROWS[first:])])
    with pytest.raises(UserError, match=f'cell B{first + 1}: the formulas in "y" have no saved values'):
        read(path)
    assert read(path, target="x").rows == 8


@pytest.mark.parametrize("total", [["Total", "=B2+B3"], ["all", "=SUM(B2:B9)"]])
def test_a_total_needs_no_value(read, book, total):
    assert read(book(by_openpyxl, [*ROWS, total])).rows == 8


def test_formulas_with_values_are_read(read, book):
    path = book(by_xlsxwriter, [*ROWS, ["2021-03-09", "=C2*3", 2]], saved=6)
    assert read(path).dataset.values[-1, 0] == 6
