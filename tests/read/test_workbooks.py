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
from crosscast.experiment.schema import DataSettings
from crosscast.read.guess import guess_settings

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


def by_xlsxwriter(rows, file, saved=()):
    saved = iter(saved)
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        for at, row in enumerate(rows):
            for column, cell in enumerate(row):
                sheet.write(at, column, cell, *([None, next(saved, 0)] if str(cell)[0] == "=" else []))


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
    with pytest.raises(UserError, match=f'row {first + 1}: "y" holds a formula with no saved value'):
        read(path)
    assert read(path, target="x").rows == 8


@pytest.mark.parametrize("writer", [by_openpyxl, by_xlsxwriter])
@pytest.mark.parametrize(
    "footer", [[["Total", "=B2+B3"]], [["all", "=SUM(B2:B9)"]], [[], ["Growth", "=B9/B2-1", "=C9/C2-1"]]]
)
def test_a_footer_needs_no_value(read, book, writer, footer):
    data = read(book(writer, [*ROWS, *footer]), past="x").dataset
    assert_array_equal(data.values[:, 0], DAYS.day + 0.125)
    assert_array_equal(data.covariates[0].values, [2] * 8)


@pytest.mark.parametrize("writer", [by_openpyxl, by_xlsxwriter])
@pytest.mark.parametrize(
    ("row", "name"),
    [
        (["2021-03-09", "=AVERAGE(B8:B9)", 2], "y"),
        (["2021-03-09", 9, "=C9"], "x"),
        (["=A9+1", 9, 2], "date"),
        (["=A9+1", "=B9", "=C9"], "date"),
    ],
)
def test_a_formula_in_a_row_of_data_is_refused(read, book, writer, row, name):
    with pytest.raises(UserError, match=f'row 10: "{name}" holds a formula'):
        read(book(writer, [*ROWS, row]), past="x")


@pytest.mark.parametrize("writer", [by_openpyxl, by_xlsxwriter])
def test_init_passes_over_columns_of_formulas(book, plugins, writer):
    path = book(
        writer, [[*ROWS[0], "sales", "week"], *([*row, "=B2*C2", "=WEEKNUM(A2)"] for row in ROWS[1:])]
    )
    guess = guess_settings(DataSettings(path=path, target="all"), plugins)
    assert (guess.found["target"], guess.found["time"], guess.reading.rows) == (["y"], ["date"], 8)
    path = book(writer, [["date", "y"], *([day, "=2*3"] for day, *_ in ROWS[1:])])
    with pytest.raises(UserError, match='"y" holds a formula'):
        guess_settings(DataSettings(path=path, target="all"), plugins)


def test_a_saved_zero_is_told_by_the_formulas_like_it(read, book):
    cells, saved = [ROWS[0], *([day, "=C2*3", x] for day, _, x in ROWS[1:])], [6, 0, 0, 3, 0, 0, 0, 0]
    assert_array_equal(read(book(by_xlsxwriter, cells, saved=saved)).dataset.values[:, 0], saved)
    with pytest.raises(UserError, match='row 3: "y" holds a formula'):
        read(book(by_xlsxwriter, cells, saved=[6]))
