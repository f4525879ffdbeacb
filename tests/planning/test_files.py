import json
from datetime import datetime
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import crosscast
from support import run, shop

pytestmark = pytest.mark.usefixtures("here")
NAMES = {"item0": "=1+1", "item1": "007", "item2": "http://example.org"}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    frame = shop().replace({"item": NAMES}).rename(columns={"size": "model"})
    keys = {"data.series": ["item", "model"], "window.horizon": 3, "quantiles": 0.9, "totals": 2}
    return run(frame, keys, out=tmp_path_factory.mktemp("files"))


def test_a_workbook_has_a_row_for_each_series_and_text_stays_text(trained):
    table = trained.predict(out="f.xlsx")
    book = openpyxl.load_workbook("f.xlsx")
    assert book.sheetnames == ["Forecast", "q0.5", "q0.9", "Totals", "Accuracy", "Alerts", "About"]
    header, *rows = book["Forecast"].rows
    assert [each.value for each in header] == [
        "item",
        "model_id",
        *(datetime(2024, 4, day) for day in (1, 2, 3)),
    ]
    assert {row[0].value for row in rows} == set(NAMES.values())
    assert all(row[0].data_type == "s" and not row[0].hyperlink for row in rows)
    assert [each.value for row in rows for each in row[2:]] == pytest.approx(table["forecast"].tolist())
    assert rows[0][2].number_format == "#,##0.0" and book["Totals"].max_row == book["Accuracy"].max_row == 4


@pytest.mark.parametrize("suffix", ["csv", "json", "parquet"])
def test_a_table_has_a_column_for_each_id(trained, suffix):
    table = trained.predict(out=f"f.{suffix}")
    read = {"csv": pd.read_csv, "parquet": pd.read_parquet}.get(suffix)
    found = read(f"f.{suffix}") if read else pd.DataFrame(json.loads(Path("f.json").read_text()))
    assert list(found) == [*list(table)[:6], "item", "model_id", *list(table)[6:]]
    assert found["forecast"].tolist() == pytest.approx(table["forecast"].tolist(), rel=1e-14)
    assert (pd.to_datetime(found["time"]) == table["time"]).all()


@pytest.mark.parametrize("suffix", ["csv", "json", "parquet", "xlsx"])
def test_its_own_output_is_replaced(trained, suffix):
    path = Path(f"f.{suffix}")
    trained.predict(out=path, totals=True)
    before = path.read_bytes()
    trained.predict(out=path, horizon=1)
    trained.predict(out=path, horizon=1)
    assert path.read_bytes() != before


def test_a_workbook_that_someone_saved_is_never_overwritten(trained):
    trained.predict(out="f.xlsx")
    book = openpyxl.load_workbook("f.xlsx")
    book["Forecast"]["C2"] = 99
    book.save("f.xlsx")
    with pytest.raises(crosscast.UserError, match="never overwritten"):
        trained.predict(out="f.xlsx")
