"""Reports and pivot tables: times across the top, and totals among the rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from crosscast.errors import UserError

MONTHS = pd.date_range("2020-01-01", periods=24, freq="MS")
DAYS = pd.date_range("2021-03-01", periods=12)


def observed(reading):
    data = reading.dataset
    return list(data.grid.times(data.steps)), list(data.values[:, 0])


@pytest.mark.parametrize("spelling", ["%b-%y", "%Y-%m", "%Y%m", "X%Y.%m.%d"])
def test_dates_across_the_top(read, spelling):
    header = ",".join(MONTHS[:4].strftime(spelling))
    lines = ["Plan", f"sku,{header},Total", "a,1,2,3,4,10", "b,5,6,7,8,26", "GRAND TOTAL,6,8,10,12,36"]
    reading = read(lines, series="sku")
    assert reading.dataset.series == ("a", "b")
    assert observed(reading) == ([*MONTHS[:4]] * 2, list(range(1, 9)))


def test_quarters_among_the_months_are_subtotals(read):
    lines = ["sku,Jan-20,Feb-20,Mar-20,Q1 2020,Apr-20,2020 Total", "a,1,2,3,6,4,10"]
    assert observed(read(lines, aggregate="sum")) == ([*MONTHS[:4]], [1, 2, 3, 4])
    with pytest.raises(UserError, match='row 5: "Q1 2020"'):
        read(
            ["month,y", "Jan 2020,1", "Feb 2020,2", "Mar 2020,3", "Q1 2020,6", "Apr 2020,4"], aggregate="sum"
        )


@pytest.mark.parametrize("heading", ["d_{}", "V{}", "Week {}"])
def test_numbered_steps_across_the_top(read, heading):
    frame = pd.DataFrame(np.arange(24).reshape(2, 12), columns=[heading.format(n) for n in range(2, 14)])
    frame.insert(0, "V1", ["H1", "H2"])
    assert observed(read(frame.to_csv(index=False), series="V1")) == ([*range(2, 14)] * 2, list(range(24)))


def test_numbered_features_do_not_stand_in_for_a_misspelt_target(read):
    frame = pd.DataFrame(1.0, ["a", "b"], [*(f"V{n}" for n in range(12)), "sales"])
    with pytest.raises(UserError, match='no column "sale"'):
        read(frame.to_csv(), target="sale")


def test_numbered_columns_beside_a_date_are_not_steps(read):
    frame = pd.DataFrame(1.0, DAYS.rename("date"), [f"T{n}" for n in range(12)])
    assert len(read(frame.to_csv(), target="all").dataset.targets) == 12


@pytest.mark.parametrize("turned", [False, True])
def test_a_grid_of_years_and_months(read, turned):
    months = pd.date_range("2018-01-01", periods=48, freq="MS")
    grid = pd.DataFrame(np.arange(48).reshape(4, 12), range(2018, 2022), months[:12].strftime("%b"))
    text = grid.T.to_csv(index_label="Month") if turned else grid.assign(Annual=0).to_csv(index_label="Year")
    assert observed(read(text)) == (list(months), list(range(48)))


def test_a_grid_of_fiscal_years_is_refused_and_a_last_midnight_ends_its_day(read):
    with pytest.raises(UserError, match="run from Jul to Jun"):
        read(pd.DataFrame(1, [2018, 2019], MONTHS[6:18].strftime("%b")).to_csv(index_label="Year"))
    grid = pd.DataFrame(np.arange(288).reshape(12, 24), DAYS, [f"{hour % 24:02}:00" for hour in range(1, 25)])
    assert observed(read(grid.to_csv(index_label="Date")))[1] == list(range(288))


def test_a_grid_of_years_and_quarters(read):
    quarters = pd.date_range("2019-01-01", periods=8, freq="QS")
    assert observed(read(["Year,Q1,Q2,Q3,Q4", "2019,1,2,3,4", "2020,5,6,7,8"])) == (
        [*quarters],
        [*range(1, 9)],
    )


def test_a_grid_of_days_and_hours(read):
    grid = pd.DataFrame(np.arange(288).reshape(12, 24), DAYS, [f"{hour:02}:00" for hour in range(24)])
    hours = pd.date_range(DAYS[0], periods=288, freq="h")
    assert observed(read(grid.to_csv(index_label="Date"))) == (list(hours), list(range(288)))


@pytest.mark.parametrize(("label", "amount", "expected"), [("Total", 3, 3), ("Total Care", 4, 7)])
def test_dated_totals_are_not_summed_with_their_parts(read, label, amount, expected):
    rows = [f"{day.date()},{shop},{y}" for day in DAYS for shop, y in (("a", 1), ("b", 2), (label, amount))]
    data = read(["date,shop,y", *rows], time="date", aggregate="sum").dataset
    assert_array_equal(data.values[:, 0], [expected] * 12)


@pytest.mark.parametrize(
    ("labels", "amounts", "keys"),
    [
        (["Average", "Good"], [1, 1], {}),
        (["a", "b", "Total"], [0, 0, 0], {}),
        (["a", "b", "Total"], [1, 2, 3], {"series": "id"}),
    ],
)
def test_a_label_that_only_sounds_like_a_total_is_kept(read, labels, amounts, keys):
    rows = [f"{day.date()},{at},{label},{amounts[at]}" for day in DAYS for at, label in enumerate(labels)]
    assert read(["date,id,label,y", *rows], aggregate="sum", **keys).rows == len(rows)


@pytest.mark.parametrize("unit", ["count", "min", "total"])
def test_a_unit_does_not_make_a_footer_of_rows_without_times(read, unit):
    assert read(["y,unit", *[f"1,{unit}"] * 40, "40,Sum"]).rows == 40


def test_only_totals_are_dropped_below_dates_across_the_top(read):
    reading = read(["sku,2020,2021,2022,2023", "Pro,1,2,3,4", "Max,1,1,1,1", "Total,2,3,4,5"], series="sku")
    assert reading.dataset.series == ("Max", "Pro")
    assert any('row 4, "Total"' in note for note in reading.notes)


@pytest.mark.parametrize(
    ("before", "headings", "after", "keys"),
    [
        ({"date": DAYS}, ["Q1", "Q2", "Q3", "Q4"], {}, {}),
        ({"run": "a"}, [f"T{n}" for n in range(12)], {}, {}),
        ({"run": list("abcdefghijkl")}, [f"T{n}" for n in range(12)], {}, {"time": False}),
        ({}, ["2001", "2002", "2003", "2004"], {}, {}),
        ({}, ["2001", "2002", "2003", "2004"], {"date": DAYS}, {}),
    ],
)
def test_sensors_that_are_named_like_times(read, before, headings, after, keys):
    frame = pd.DataFrame(before | dict.fromkeys(headings, range(12)) | after)
    assert list(read(frame.to_csv(index=False), target="all", **keys).dataset.targets) == headings


@pytest.mark.parametrize("footer", ["Total 15.12.2021,24", "Budget 2022,5"])
def test_a_footer_with_a_date_in_it(read, footer):
    assert read(["date,y", *MONTHS.strftime("15.%m.%Y,1"), footer], aggregate="sum").rows == 24


def test_a_second_table_with_other_columns_is_refused(read):
    rows = [f"{day.date()},1,500" for day in DAYS]
    with pytest.raises(UserError, match='row 8 starts another table, with "x" where "y" was'):
        read(["date,y,x", *rows[:6], "date,x,y", *rows[6:]])


def test_a_mistyped_last_month_is_not_a_footnote(read):
    with pytest.raises(UserError, match='row 26: "Jnu 2022"'):
        read(["month,y", *MONTHS.strftime("%b %Y,1"), "Jnu 2022,5"])


YEARS, QUARTERS = (
    [f"{year},1" for year in range(2000, 2012)],
    [f"{2000 + at // 4} Q{at % 4 + 1},2" for at in range(48)],
)


@pytest.mark.parametrize(
    ("lines", "row"),
    [
        (["period,y", *YEARS, *QUARTERS], 14),
        (["period,y", *QUARTERS, *YEARS], 50),
        (
            [
                "period,y",
                *YEARS,
                *QUARTERS,
                *pd.date_range("2000", periods=144, freq="MS").strftime("%Y %b,3"),
            ],
            62,
        ),
        (["month,y", *MONTHS.strftime("%Y-%m,1"), "", "South", "month,y", *MONTHS.strftime("%Y-%m,2")], 28),
        (["y,x", *["1,2"] * 9, "", "y,x", *["3,4"] * 9], 12),
        (
            ["sku,2020,2021,2022,2023", "a,1,2,3,4", "b,1,2,3,4", "", "sku,2020,2021,2022,2023", "a,5,6,7,8"],
            5,
        ),
        (
            [
                "sku,Jan-20,Feb-20,Mar-20,Apr-20",
                "a,1,2,3,4",
                "Value,Jan-20,Feb-20,Mar-20,Apr-20",
                "a,5,6,7,8",
            ],
            3,
        ),
    ],
)
def test_two_tables_are_named_as_the_cause(read, lines, row):
    with pytest.raises(UserError, match=f"row {row} starts another table.*two tables"):
        read(lines)
