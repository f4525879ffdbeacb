import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from crosscast.dataset.ends import Outlook
from crosscast.errors import UserError
from crosscast.read import read_update
from crosscast.read.specification import Earlier
from crosscast.store import future_table as form
from crosscast.store.files import csv_text

WEEKS = pd.date_range("2021-01-11", periods=3, freq="7D")
SALES = pd.DataFrame(
    {"week": [*WEEKS] * 2, "sku": ["007"] * 3 + ["=1+1"] * 3, "y": range(6), "price": 2.5, "shelf": "top"}
)
KEYS = {"series": "sku", "future": ["price", "shelf"]}


def future_table(data, settings, horizon, covariates):
    return form.future_table(Outlook.of(data, horizon, "time"), settings, horizon, covariates)


@pytest.fixture
def saved(read):
    return read(SALES.to_csv(index=False, date_format="%m/%d/%Y"), **KEYS)


@pytest.mark.parametrize("week", ["02/01/2021", "01.02.2021", "2021-02-01"])
def test_one_new_row_however_it_is_spelled(saved, update, week):
    data = update(saved, f"Week;SKU;y;price\n{week};007;9;1,5")
    assert data.grid == saved.dataset.grid
    assert_array_equal(data.values[:, 0], [0, 1, 2, 9, 3, 4, 5])
    assert data.covariates[0].values[3] == 1.5


def test_new_values_win_and_blanks_erase_nothing(saved, update):
    data = update(saved, "week,sku,y,price\n2021-01-18,007,,3\n2021-01-25,007,8,")
    assert_array_equal(data.values[:3, 0], [0, 1, 8])
    assert_array_equal(data.covariates[0].values[:3], [2.5, 3, 2.5])


def test_a_new_product_and_a_new_category(saved, update):
    data = update(saved, "week,sku,y,shelf\n2021-02-01,000,1,floor")
    shelf = data.covariates[1]
    assert data.series == ("007", "=1+1", "000")
    assert [shelf.categories[int(each)] for each in shelf.values] == ["top"] * 6 + ["floor"]


def test_the_whole_history_again_in_another_form(read, update):
    saved = read(SALES.to_csv(index=False, sep=";", decimal=","), separator=";", decimal=",", **KEYS)
    data = update(saved, SALES.to_csv(index=False, date_format="%d %b %Y"))
    assert_array_equal(data.values, saved.dataset.values)
    assert_array_equal(data.covariates[0].values, [2.5] * 6)


def test_the_future_table_is_read_back(saved, update):
    table = future_table(saved.dataset, saved.settings, 2, ["price", "shelf"])
    assert list(table) == ["sku", "week", "price", "shelf"]
    assert list(table["week"]) == ["2021-02-01", "2021-02-08"] * 2
    data = update(saved, csv_text(table.assign(price=[1, 2, 3, 4])))
    assert data.series == saved.dataset.series
    assert_array_equal(data.values[:, 0], [0, 1, 2, nan, nan, 3, 4, 5, nan, nan])
    assert list(future_table(data, saved.settings, 2, ["price"])["price"]) == [1, 2, 3, 4]


HOURS = pd.date_range("2020-10-24 20:00", periods=5, freq="h")
LAYOUTS = {
    "date and time": ({"date": HOURS.date, "time": HOURS.time}, {"timezone": "Europe/London"}),
    "parts": ({"year": HOURS.year, "month": HOURS.month, "day": HOURS.day, "hour": HOURS.hour}, {}),
    "own format": ({"at": HOURS.strftime("%Hh %j/%Y")}, {"time_format": "%Hh %j/%Y"}),
    "wide": ({"at": HOURS, "z": 1}, {"wide": True, "target": "all"}),
    "wide by site": (
        {"at": HOURS, "z / 2": 1, "site": "a"},
        {"wide": True, "target": "all", "series": "site"},
    ),
    "no times": ({}, {}),
    "dated by start": ({}, {"start": "2020-01-01", "frequency": "D"}),
    "counted": ({"at": HOURS}, {"aggregate": "count", "target": "visits"}),
    "step numbers": ({"period": range(5)}, {}),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_future_table_of_any_layout_is_read_back(read, update, layout):
    columns, keys = LAYOUTS[layout]
    saved = read(pd.DataFrame({**columns, "y": range(5), "x": 0.5}).to_csv(index=False), future="x", **keys)
    table = future_table(saved.dataset, saved.settings, 3, ["x"])
    data = update(saved, csv_text(table.assign(x=[1, 2, 3])))
    assert (data.series, data.last_step) == (saved.dataset.series, saved.dataset.last_step)
    assert_array_equal(data.covariates[0].values, ([0.5] * 5 + [1, 2, 3]) * len(data.series))


def test_rows_without_times_follow_on_unless_they_repeat_the_history(read, update):
    saved = read("y\n1\n2\n3")
    assert_array_equal(update(saved, "y\n4").values[:, 0], [1, 2, 3, 4])
    assert_array_equal(update(saved, "y\n1\n2\n3\n4").values[:, 0], [1, 2, 3, 4])


def test_new_rows_that_have_times_are_placed_by_them(read, update):
    saved = read("y\n1\n2\n3", time=False, start="2021-01-01", frequency="D")
    assert_array_equal(update(saved, "date,y\n2021-01-05,5\n2021-01-03,9").values[:, 0], [1, 2, 9, nan, 5])
    assert_array_equal(update(saved, "y\n4").values[:, 0], [1, 2, 3, 4])


def test_rows_added_for_a_forecast_do_not_become_history_where_gaps_are_ignored(read, plugins):
    days = pd.date_range("2021-01-01", periods=20)
    saved = read(pd.DataFrame({"y": range(9)}, days[:9]), gaps="ignore")
    later = read_update(
        Earlier(saved.dataset.extended(4), None), saved.settings, plugins, pd.DataFrame({"y": [9]}, days[-1:])
    )
    assert_array_equal(later.dataset.values[:, 0], range(10))


def test_a_column_that_the_run_overruled_does_not_place_new_rows(read, update):
    saved = read("year,y\n2021,1\n2021,2", time=False, start="2021-01-01", frequency="MS")
    assert_array_equal(update(saved, "year,y\n2021,3").values[:, 0], [1, 2, 3])


@pytest.mark.parametrize(
    ("rows", "new", "time", "value"),
    [
        (
            ["date,period,y", *(f"2021-01-01,{at},1" for at in range(1, 49))],
            "2021-01-02,2,5",
            "2021-01-02 00:30",
            5,
        ),
        (
            ["date,time,y", *(f"2021-01-01,{at // 4 * 100 + at % 4 * 15},1" for at in range(96))],
            "2021-01-02,15,5",
            "2021-01-02 00:15",
            5,
        ),
        (
            ["date,time,y", *(f"2021-01-0{1 + at // 24},{(at + 1) % 24}:00,1" for at in range(70))],
            "2021-01-03,23:00,1\n2021-01-03,0:00,5",
            "2021-01-04",
            5,
        ),
        (["date,y", *(f"23-01-{day},1" for day in range(10, 32))], "01-Mar-23,5", "2023-03-01", 5),
        (["date,y", "2022-W03,1", "2022-W04,1"], "202205,5", "2022-01-31", 5),
        (["date,y", *(f"2021{week:02},1" for week in range(1, 53))], "03/01/2022,5", "2022-01-03", 5),
        (["date;y", "2021-01-01;11.000,5", "2021-01-02;9.000,5"], "2021-01-03;11.050", "2021-01-03", 11050),
    ],
)
def test_a_few_new_rows_are_read_as_the_run_was(read, update, rows, new, time, value):
    data = update(read(rows), [rows[0], new])
    assert (data.grid.times(data.steps)[-1], data.values[-1, 0]) == (pd.Timestamp(time), value)


def test_a_file_without_a_header_may_gain_one(read, update):
    saved = read("2021-01-01,1\n2021-01-02,2", columns=["day", "y"])
    for text in ("2021-01-03,3", "y,day\n3,2021-01-03"):
        assert_array_equal(update(saved, text).values[:, 0], [1, 2, 3])


def test_one_new_week_number_is_not_taken_for_a_month(read, update):
    saved = read(["week,y", *(f"2023{week:02},1" for week in range(1, 53))])
    assert list(update(saved, "week,y\n202401,2\n202402,3").values[-3:, 0]) == [1, 2, 3]


def test_covariates_named_like_quarters_are_not_times(read, update):
    names = ["Q1", "Q2", "Q3", "Q4"]
    saved = read(pd.DataFrame({"Year": range(2000, 2020), "y": 1} | dict.fromkeys(names, 1)), future=names)
    assert update(saved, "Year,Q1,Q2,Q3,Q4\n2020,1,2,3,4").covariate("Q3").values[-1] == 3


def test_new_step_numbers_are_not_taken_for_years(read, update):
    saved = read(pd.DataFrame({"ds": range(1, 2000), "y": 1}))
    assert list(update(saved, "ds,y\n2000,2\n2001,3").values[-3:, 0]) == [1, 2, 3]


def test_a_weekend_row_does_not_replace_friday(read, update):
    saved = read(pd.DataFrame({"y": 1}, pd.bdate_range("2021-01-04", "2021-01-15")))
    assert_array_equal(update(saved, "time,y\n2021-01-16,5\n2021-01-18,2").values[-2:, 0], [1, 2])
    for days in ([16], [16, 18, 23, 25, 30]):
        with pytest.raises(UserError, match="row 2 falls at a time that is closed"):
            update(saved, ["time,y", *(f"2021-01-{day},5" for day in days)])


def test_a_file_of_new_products_does_not_zero_the_others(read, update):
    saved = read(SALES, series="sku", gaps="zero")
    data = update(saved, "week,sku,y\n2021-02-01,new,1\n2021-02-15,new,2")
    assert_array_equal(data.values[:, 0], [0, 1, 2, 3, 4, 5, 1, 0, 2])


def test_a_product_without_new_orders_sold_nothing(read, update):
    saved = read(SALES, series="sku", gaps="zero", aggregate="sum")
    orders = pd.DataFrame({"week": ["2021-02-02", "2021-02-05"], "sku": "007", "y": [2, 3]})
    assert_array_equal(update(saved, orders).values[:, 0], [0, 1, 2, 5, 3, 4, 5, 0])


def test_a_marker_in_one_new_row_is_caught(read, update):
    saved = read(pd.DataFrame({"y": np.arange(20)}, pd.date_range("2021-01-01", periods=20)))
    with pytest.raises(UserError, match=r"data.missing"):
        update(saved, "time,y\n2021-01-21,-9999")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("week,sku,y\n2021-02-01,7,1", "is 7, but was 007"),
        ("week,y\n2021-02-01,1", 'no column "sku"'),
        ("week,sku,sold\n2021-02-01,007,1", 'no column "y"'),
        ("sku,y\n007,1", 'no column "week"'),
        ("week,sku,y\n2201-02-01,007,1", "row 2 is dated"),
    ],
)
def test_new_rows_that_do_not_fit(saved, update, text, message):
    with pytest.raises(UserError, match=message):
        update(saved, text)


@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize("form", ["%b-%y", "%Y-%m", "%Y%m"])
def test_a_few_new_months_across_the_top(read, update, form, count):
    def across(months):
        rows = (",".join([item, *map(str, level + months.month)]) for item, level in (("a", 0), ("b", 20)))
        return [",".join(["item", *months.strftime(form)]), *rows]

    months = pd.date_range("2021-01-01", periods=12 + count, freq="MS")
    data = update(read(across(months[:12]), series="item"), across(months[12:]))
    assert list(data.grid.times(data.steps)) == [*months, *months]
    assert list(data.values[:, 0]) == [*months.month, *(20 + months.month)]
