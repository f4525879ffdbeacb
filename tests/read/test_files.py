"""A file as people save it gives the same dataset as a clean one."""

import gzip
import io
import json
import subprocess
import sys
from dataclasses import asdict
from datetime import timedelta

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from crosscast.errors import UserError
from crosscast.experiment.schema import DataSettings
from crosscast.plugins import hookimpl
from crosscast.plugins.local import load_plugins
from crosscast.read import read_dataset
from crosscast.read.files.loading import load_tables
from crosscast.read.parse.delimited import load_delimited
from crosscast.read.table import Layout

DAYS = pd.date_range("2021-03-01", periods=20)
FRAME = pd.DataFrame({"date": DAYS, "shop": "Köln Süd", "y": np.arange(20) * 150.25, "note": "a, b"})
CLEAN = FRAME.to_csv(index=False)
HEADER, *ROWS = CLEAN.splitlines()

SAVED_AS = {
    "clean": CLEAN,
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "unicode text": FRAME.to_csv(index=False, sep="\t").encode("utf-16"),
    "decomposed accents": CLEAN.replace("ö", "o\u0308"),
    "continental": FRAME.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y"),
    "pipes": FRAME.to_csv(index=False, sep="|"),
    "spaces": FRAME.to_csv(index=False, sep=" "),
    "quoted": FRAME.to_csv(index=False, quoting=1),
    "with index": FRAME.to_csv(),
    "r row names": [HEADER, *(f"{number},{row}" for number, row in enumerate(ROWS, 1))],
    "space after comma": CLEAN.replace(",", ", "),
    "separator line": "sep=;\n" + FRAME.to_csv(index=False, sep=";"),
    "titles": ["Sales; March", "Exported,2021-04-01", "y", "", HEADER, *ROWS],
    "comments": ["# from the till", f"# {HEADER}", *ROWS[:5], "# closed early", *ROWS[5:]],
    "long preamble": [*["# a note, and another"] * 400, HEADER, *ROWS],
    "wider details": ["lat,lon,height,zone,source,id", "50.9,6.9,37,CET,till,4", "", HEADER, *ROWS],
    "details below": [HEADER, "Released,,2021-04-01,", *ROWS],
    "units": [HEADER, ",,EUR,", *ROWS],
    "group names": [",Where,How much,", HEADER, *ROWS],
    "empty rows": [HEADER, "", *ROWS[:5], ",,,", "  ", *ROWS[5:], ",,,", ",,,"],
    "total and footer": [HEADER, *ROWS, "Total,,28547.5,", "", "Source: the till"],
    "unlabelled total": [HEADER, *ROWS, ",,28547.5,"],
    "joined exports": [HEADER, *ROWS[:12], HEADER, *ROWS[10:]],
    "newest first": [HEADER, *ROWS[::-1]],
    "shouted header": [" DATE , Shop , Y ,note", *ROWS],
    "longer header": [HEADER + ",extra,", *ROWS],
    "trailing separator": [HEADER, *(row + "," for row in ROWS)],
    "trailing separator further down": [HEADER, *ROWS[:16], *(row + "," for row in ROWS[16:])],
    "short rows": [HEADER, *ROWS[:3], *(row.partition(',"')[0] for row in ROWS[3:])],
    "line break in a cell": CLEAN.replace("a, b", "a\nb"),
}


def assert_is_the_frame(reading):
    data = reading.dataset
    assert data.series == ("Köln Süd",)
    assert list(data.grid.times(data.steps)) == list(DAYS)
    assert_array_equal(data.values[:, 0], FRAME["y"])


@pytest.mark.parametrize("form", SAVED_AS)
def test_saved_forms(read, form):
    assert_is_the_frame(read(SAVED_AS[form], series="shop"))


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("€12", "utf-8"),
        ("日期 销售额", "utf-8"),
        ("Temp (°C)", "cp1252"),
        ("£ per µg", "cp1252"),
        ("销量", "gbk"),
        ("Продажи", "cp1251"),
        ("売上高", "cp932"),
    ],
)
def test_one_word_settles_the_encoding(read, name, encoding):
    assert read(CLEAN.replace("Köln Süd", name).encode(encoding), series="shop").dataset.series == (name,)


def test_an_accent_far_down_a_file_is_seen(read, monkeypatch):
    monkeypatch.setattr("crosscast.read.parse.delimited.SCAN", 256)
    text = CLEAN.replace("Köln Süd", "Bonn") + CLEAN.partition("\n")[2]
    assert read(text.encode("cp1252"), series="shop").dataset.series == ("Bonn", "Köln Süd")


def test_other_formats(read, save):
    assert_is_the_frame(read(save(gzip.compress(CLEAN.encode()), "data.csv.gz"), series="shop"))
    assert_is_the_frame(read(save(FRAME.to_parquet(), "data.PARQUET"), series="shop"))
    assert_is_the_frame(read(save(FRAME.set_index(["date", "shop"]).to_parquet(), "data.pq"), series="shop"))


def test_lists_and_structs_do_not_matter(read, save):
    frame = FRAME.assign(tags=[np.array([1, 2])] * 20, place=[{"a": [1, 2]}] * 20)[["tags", "place", *FRAME]]
    assert_is_the_frame(read(save(frame.to_parquet(), "data.parquet"), series="shop"))
    assert_is_the_frame(read(frame, series="shop"))


def test_a_layout_is_plain_data_and_loads_the_file_again(save, plugins):
    path = save(("Sales\n\n" + SAVED_AS["continental"]).encode("cp1252"))
    (table,) = load_tables(DataSettings(path=path, target="y"), plugins, whole=True)
    columns = ("date", "shop", "y", "note")
    assert table.layout == Layout(columns, 3, 4, ("Sales",), "cp1252", ";")
    stored = Layout(**json.loads(json.dumps(asdict(table.layout))))
    assert load_delimited(path, stored, columns)[0].columns == table.columns


@pytest.mark.parametrize("notes", [[], ['"Important notes",""'], ['"Important notes",']])
def test_a_block_of_names_and_values_above_the_rows(save, plugins, notes):
    block = ['"Title","GDP: chained, £m"', '"CDID","ABMI"', '"Source dataset ID","QNA"', '"PreUnit","£"']
    block += ['"Unit","m"', '"Release date","28-03-2024"', '"Next release","10 May 2024"', *notes]
    times = [*map(str, range(2015, 2024)), *(f"{y} Q{q}" for y in range(2015, 2024) for q in range(1, 5))]
    path = save([*block, *(f'"{time}","{5000 + at}"' for at, time in enumerate(times))])
    (table,) = load_tables(DataSettings(path=path, target="all"), plugins)
    assert list(table.columns) == ["Title", "GDP: chained, £m"]
    assert table.columns["Title"].to_pylist() == times


def test_months_across_the_top_beside_keys_that_hold_commas(real_data, plugins):
    (table,) = load_tables(DataSettings(path=real_data / "wild/eurostat_nights.tsv", target="all"), plugins)
    assert list(table.columns)[:2] == ["freq,c_resid,unit,nace_r2,geo\\TIME_PERIOD", "1990-01"]
    assert list(table.rows) == list(range(2, 12)) and table.cell("1990-01", 0) == ":"


def test_dates_across_the_top_of_missing_and_flagged_values(save, plugins):
    rows = ["a\t1 p\t2 p\t3 p\t4 p", "b\t:\t:\t:\t:", *(f"{key}\t5\t6\t7\t8" for key in "cdef")]
    path = save(["key\t2021-01\t2021-02\t2021-03\t2021-04", *rows])
    (table,) = load_tables(DataSettings(path=path, target="all"), plugins)
    assert table.columns["2021-02"].to_pylist() == ["2 p", ":", "6", "6", "6", "6"]


def ragged(header, row):
    days = pd.date_range("2021-01-01", periods=400)
    return [header, *(f"{day.date()},{row(at)}" for at, day in enumerate(days))]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("date,y,note", lambda at: f"{900 + 3 * at:,}" + ",promo" * (at == 3)),
        ("date,y,z", lambda at: f"{1_234 if at == 390 else 900:,}"),
        ("date,y,z", lambda at: f"${900 + 3.25 * at:,.2f}"),
        ("date,y,z", lambda at: f"{(at % 7 > 0) * (120_000 + 37 * at):,}"),
        ("date,y,price,z", lambda at: f"{900 + 3 * at:,},450"),
        ("date,x,y,z", lambda at: f"7,{900 + 3 * at:,}"),
        ("date,y,comment", lambda at: f"{1_200 + at:,}"),
        ("date,y,z", lambda at: f"{at * 7 / 10:g}".replace(".", ",")),
        ("date,y,note", lambda at: f"{at / 4:.2f}".replace(".", ",")),
        ("date,y,notes", lambda at: f"{1_000 + at:,}"),
        ("date,y,store,note", lambda at: f"{876 + at % 2 * 684:,},A"),
        ("date,y,promo", lambda at: "1,002" if at == 30 else f"{500 + at}" + ",1" * (at % 7 == 0)),
        ("date,y,z", lambda at: "12,sale" if at == 5 else f"{at / 4:g}".replace(".", ",")),
    ],
)
def test_an_unquoted_comma_in_rows_that_omit_a_cell_is_refused(read, header, row):
    with pytest.raises(UserError, match=r"row \d+: \S+,\S+ seems to be one number"):
        read(ragged(header, row))


@pytest.mark.parametrize(
    "extra",
    [
        lambda at: ",1" * (at % 9 == 0),
        lambda at: f",{100 + at}" * (at % 3 > 0),
        lambda at: f",{at % 23}" * (at % 23 > 0),
        lambda at: ",007" * (at % 2),
        lambda at: {3: ",promo", 9: ",2"}.get(at, ""),
    ],
)
def test_rows_may_omit_a_last_number(read, extra):
    data = read(ragged("date,y,z", lambda at: f"{500 + at}{extra(at)}")).dataset
    assert_array_equal(data.values[:, 0], 500 + np.arange(400))


@pytest.mark.parametrize(
    ("header", "row", "target", "expected"),
    [
        ("date,y,comments", lambda at: f"{400 + at},{780 - at}", "y", 400 + np.arange(400)),
        ("date,likes,comment", lambda at: f"478,{780 - at}", "comment", 780 - np.arange(400)),
        ("date,y,Note", lambda at: f"{at},{at % 6 + 1}", "y", np.arange(400)),
        ("date,y,staff", lambda at: f"{at}" + f",{at % 9 + 1}" * (at > 3), "y", np.arange(400)),
        ("date,price,y", lambda at: "17" + f",{at % 9 + 1}" * (at < 395), "y", np.arange(395) % 9 + 1),
        ("date,y,price,note", lambda at: "3,450,shut" if at == 0 else "500,450", "y", [3] + [500] * 399),
    ],
)
def test_two_numbers_that_only_look_like_one(read, header, row, target, expected):
    values = read(ragged(header, row), target=target).dataset.values[:, 0]
    assert_array_equal(values[~np.isnan(values)], expected)


def test_a_role_or_a_stated_separator_settles_it(read):
    lines = ragged("date,y,staff", lambda at: f"{at}" + f",{at % 10}" * (at % 10 > 0))
    with pytest.raises(UserError, match='set `separator: ","`'):
        read(lines)
    for keys in ({"separator": ","}, {"past": "staff"}):
        assert_array_equal(read(lines, **keys).dataset.values[:, 0], np.arange(400))


@pytest.mark.parametrize("name", [None, "month"])
def test_periods_in_parquet(save, name):
    months = pd.period_range("2021-01", periods=5, freq="M", name=name)
    path = save(pd.DataFrame({"y": range(5), "x": 1}, months).to_parquet(), "data.parquet")
    # Writing them has taught this process what they are, so another must read them.
    code = (
        "import sys; from crosscast.experiment.schema import DataSettings;"
        "from crosscast.plugins import Plugins; from crosscast.read import read_dataset;"
        "print(read_dataset(DataSettings(path=sys.argv[1], target='y'), Plugins()).summary)"
    )
    assert "from 2021-01-01 to 2021-05-01" in subprocess.check_output(
        [sys.executable, "-c", code, path], text=True
    )


def test_categories_of_periods_and_intervals(read):
    months = pd.period_range("2021-01", periods=4, freq="M")
    frame = pd.DataFrame({"month": pd.Categorical(months), "y": [1, 2, 7, 20]})
    data = read(frame.assign(band=pd.cut(frame["y"], [0, 5, 10])), past="band").dataset
    assert list(data.grid.times(data.steps)) == list(months.to_timestamp())
    assert data.covariates[0].categories == ("(0, 5]", "(5, 10]", "(blank)")


def workbook(**sheets):
    content = io.BytesIO()
    with pd.ExcelWriter(content, engine="openpyxl") as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False, startrow=2, startcol=1)
    return content.getvalue()


def test_the_sheet_with_the_target_is_found(read, save):
    path = save(workbook(notes=pd.DataFrame({"About": ["Sales"]}), sales=FRAME), "data.xlsx")
    assert_is_the_frame(read(path, series="shop"))


def test_two_such_sheets_need_a_choice(read, save):
    path = save(workbook(north=FRAME.assign(y=1), south=FRAME), "data.xlsx")
    with pytest.raises(UserError, match=r'data.sheet: .*"north", "south"'):
        read(path)
    assert_is_the_frame(read(path, series="shop", sheet="South"))


def test_a_workbook_keeps_its_numbers_durations_and_merged_labels(read, save):
    book = openpyxl.Workbook()
    book.active.append(["shop", "date", "time", "y"])
    values = [1.234, 987, 2.345, 3.456, 1.001, 1.201]
    for hour, value in enumerate(values, 19):
        book.active.append(["a" if hour == 19 else None, DAYS[0].date(), timedelta(hours=hour), value])
    book.active.merge_cells("A2:A7")
    book.save(content := io.BytesIO())
    data = read(save(content.getvalue(), "data.xlsx"), series="shop", decimal=",").dataset
    assert list(data.grid.times(data.steps)) == list(pd.date_range("2021-03-01 19:00", periods=6, freq="h"))
    assert_array_equal(data.values[:, 0], values)


def test_a_workbook_with_long_stamps_and_a_merged_amount(read, save):
    book = openpyxl.Workbook()
    for row in [["date", "a", "b"], *([202103010000 + 100 * hour, 5, 1] for hour in range(3))]:
        book.active.append(row)
    book.active.merge_cells("B2:B3")
    book.save(content := io.BytesIO())
    data = read(save(content.getvalue(), "data.xlsx"), target="all", time_format="%Y%m%d%H%M").dataset
    assert_array_equal(data.values[:, 0], [5, np.nan, 5])


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize(("keys", "more"), [({}, []), ({"time": "date", "aggregate": "sum"}, ["shop"])])
def test_columns_without_a_role_are_not_loaded(save, plugins, suffix, keys, more):
    frame = pd.DataFrame({"date": DAYS, "y": 1, "shop": "a", "x": 0.5})
    content = frame.to_csv(index=False) if suffix == "csv" else frame.to_parquet()
    settings = DataSettings(path=save(content, f"data.{suffix}"), target="y", **keys)
    assert list(load_tables(settings, plugins)[0].columns) == ["date", "y", *more]


def test_a_last_row_with_only_a_date_between_spaces(read):
    assert (
        read(["date y", *DAYS.strftime("%Y-%m-%d 1"), f"{(DAYS[-1] + DAYS.freq).date()}"]).rows
        == len(DAYS) + 1
    )


def test_a_line_longer_than_the_csv_module_takes_for_one_cell(read):
    frame = pd.DataFrame(np.full((3, 700), "1." + "0" * 200), DAYS[:3]).rename(columns={0: "y"})
    assert_array_equal(read(frame.to_csv(), time="column 1").dataset.values[:, 0], [1, 1, 1])


def test_frames_are_read_as_they_are_and_left_alone(read):
    forms = [
        FRAME,
        FRAME.set_index("date").rename_axis(None),
        FRAME.set_index(["shop", "date"]),
        FRAME.set_index("date").to_period("D"),
        FRAME.astype(str),
        FRAME.astype(object),
        FRAME.convert_dtypes().astype({"shop": "category"}),
        FRAME.assign(date=DAYS.date, other=[[1]] * 20),
    ]
    for frame in forms:
        before = frame.copy()
        assert_is_the_frame(read(frame, series="shop"))
        pd.testing.assert_frame_equal(frame, before)


def test_a_frame_with_numbers_for_names(read):
    data = read(pd.DataFrame(np.arange(12.0).reshape(6, 2)), target=1).dataset
    assert_array_equal(data.values[:, 0], [1, 3, 5, 7, 9, 11])


def test_a_glob_joins_files_that_were_saved_differently(read, tmp_path):
    folder = tmp_path / "sales [2021]"
    folder.mkdir()
    FRAME[:5].to_csv(folder / "a.csv", sep=";", decimal=",", date_format="%d.%m.%Y")
    FRAME[5:15][["y", "shop", "date"]].to_csv(folder / "b [1].csv", date_format="%d/%m/%Y")
    FRAME[15:].to_csv(folder / "c.csv")
    assert_is_the_frame(read(folder / "*.csv", series="shop"))
    assert read(folder / "b [1].csv").rows == 10


def test_a_file_without_a_header_needs_names(read):
    with pytest.raises(UserError, match=r"data.columns: .*no header.*4 columns"):
        read(ROWS)
    assert_is_the_frame(read(ROWS, columns=["day", "shop", "y"], series="shop"))


def test_a_header_of_sensor_ids(read):
    data = read(["7731,7732", "64.5,60", "61,62.25", "60,61"], target="all", wide=True).dataset
    assert data.series == ("7731", "7732")
    assert_array_equal(data.values[:, 0], [64.5, 61, 60, 60, 62.25, 61])


def test_a_single_column_with_decimal_commas(read):
    assert_array_equal(read("y\n1,5\n2\n3,25").dataset.values[:, 0], [1.5, 2, 3.25])


def test_a_blank_line_in_a_single_column_is_a_missing_value(read):
    assert_array_equal(read("y\n1\n\n3\n4\n\n").dataset.values[:, 0], [1, np.nan, 3, 4])


def test_a_plugin_reads_its_own_suffix(save):
    class Lines:
        @hookimpl
        def crosscast_readers(self):
            return {".lines": lambda path, settings: pd.read_json(path, lines=True)}

    path = save(FRAME.to_json(orient="records", lines=True, date_format="iso"), "data.lines")
    assert_is_the_frame(
        read_dataset(DataSettings(path=path, target="y", series="shop"), load_plugins([Lines()]))
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows of data"),
        (b"PK\x03\x04\x00\x00\xff\xfe\x80" * 20, "not text"),
        (CLEAN.replace("1502.5", "1,502.5"), "row 12 has 5 cells"),
        (["date,y,note", *(f"{day.date()},1,{chr(34) * (day.day == 9)}x" for day in DAYS)], "never closed"),
        (["date,y,note", "2021-01-01,999,", "2021-01-02,1,002,"], "row 3 has 4 cells"),
        (["date x y", "2021-01-01 1 2", "2021-01-02   2", *["2021-01-03 1 2"] * 4], "row 3 has 2 cells"),
        ([*["a note"] * 400, HEADER, *ROWS], "within the first 300 lines"),
        (CLEAN.replace("note", "y"), 'two columns named "y"'),
        (CLEAN.replace(",y,", ",yy,"), 'no column "y" in data.csv. Did you mean "yy"'),
    ],
)
def test_damaged_files_are_refused(read, content, message):
    with pytest.raises(UserError, match=message):
        read(content)


def test_a_mistyped_path_gets_the_nearest_file(read, save):
    with pytest.raises(UserError, match=r'Did you mean "sales.csv"'):
        read(save(CLEAN, "sales.csv").with_name("sale.csv"))


@given(st.lists(st.tuples(st.integers(0, len(CLEAN)), st.sampled_from('",;\n\r\t -.:/09e\x00é')), max_size=6))
def test_a_garbled_file_is_read_or_refused(read, edits):
    text = CLEAN
    for at, character in edits:
        text = text[:at] + character + text[at + 1 :]
    try:
        assert len(read(text).dataset.values) >= 10
    except UserError as error:
        problem = error
        assert problem.key.startswith("data.")
