import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

from crosscast.errors import UserError


def daily(header, *rows):
    """Each row starts with its day of January."""
    return [
        f"date,{header}",
        *(f"2021-01-{int(row.split(',')[0]):02},{row.partition(',')[2]}" for row in rows),
    ]


def test_ids_stay_text_in_natural_order(read):
    ids = ["007", "7", "10", "1e3", "NA", "=1+1", "../x"]
    data = read(daily("id,y", *(f"{day},{each},1" for each in ids for day in (1, 2))), series="id").dataset
    assert data.series == ("1e3", "007", "7", "10", "../x", "=1+1", "NA")


@pytest.mark.parametrize(("old", "new"), [("007", "7"), ("1", "1.0"), ("North", "NORTH")])
def test_a_series_that_changes_its_spelling_is_refused(read, old, new):
    with pytest.raises(UserError, match=f'row 4: the series "{new}" begins after "{old}" has ended'):
        read(daily("id,y", f"1,{old},1", f"2,{old},1", f"3,{new},1", f"4,{new},1"), series="id")


@pytest.mark.parametrize(
    "rows",
    [["1,007", "2,007", "5,7", "6,7"], ["1,aB", "1,Ab", "2,aB", "2,Ab", "1,xY", "2,Xy"], ["1,5E12", "2,1E5"]],
)
def test_similar_ids_may_be_different_series(read, rows):
    data = read(daily("id,y", *(f"{row},1" for row in rows)), series="id", aggregate="sum").dataset
    assert set(data.series) == {row[2:] for row in rows}


def test_rounded_ids_are_not_summed_into_one_series(read):
    with pytest.raises(UserError, match="rounded the ids"):
        read(daily("id,y", *(f"{day},5.01235E+12,1" for day in (1, 1, 2, 2))), series="id", aggregate="sum")


def test_joined_names_do_not_collide(read):
    rows = [f"{day},{key},1" for key in ("a / b,c", "a,b / c") for day in (1, 2)]
    data = read(daily("p,q,y", *rows), series=["p", "q"]).dataset
    assert len(set(data.series)) == 2
    assert data.keys == {"p": ("a", "a / b"), "q": ("b / c", "c")}


@given(
    st.lists(
        st.tuples(st.sampled_from("abc"), st.integers(0, 30), st.integers(0, 9)), min_size=2, max_size=60
    )
)
def test_rows_in_any_order_agree_with_pandas(read, rows):
    frame = pd.DataFrame(rows, columns=["id", "date", "y"])
    frame["date"] = pd.Timestamp("2021-01-01") + pd.to_timedelta(frame["date"], "D")
    data = read(frame, series="id", frequency="D", aggregate="mean").dataset
    expected = frame.set_index("date").groupby("id")["y"].resample("D").mean()
    assert_allclose(data.values[:, 0], expected)
    assert list(data.grid.times(data.steps)) == list(expected.index.get_level_values("date"))


def test_a_wide_table_gives_a_series_for_each_column_of_numbers(read):
    reading = read(
        daily("MN,b,dead,note,price", "1,1,,,x,9", "2,2,5,,y,8"), target="all", wide=True, future="price"
    )
    data = reading.dataset
    assert (data.series, data.targets) == (("MN", "b"), ("value",))
    assert_array_equal(data.values[:, 0], [1, 2, 5])
    assert_array_equal(data.covariates[0].values, [9, 8, 8])
    assert "dead, note" in reading.notes[0]


def test_blank_targets(read):
    reading = read(daily("id,y,price", "1,a,,1", "2,a,5,2", "3,a,,3", "1,b,,1"), series="id", future="price")
    assert_array_equal(reading.dataset.values[:, 0], [5, nan])
    assert_array_equal(reading.dataset.covariates[0].values, [2, 3])
    assert (reading.missing, reading.notes) == (1, ["Left out 1 series with no value: b."])


@pytest.mark.parametrize(
    ("gaps", "expected"),
    [("mask", [1, nan, nan, 4, 5, 7]), ("zero", [1, nan, 0, 4, 5, 7, 0]), ("ignore", [1, nan, 4, 5, 7])],
)
def test_gaps(read, gaps, expected):
    lines = daily("id,y", "1,a,1", "2,a,", "4,a,4", "5,a,5", "4,b,7")
    assert_array_equal(read(lines, series="id", gaps=gaps).dataset.values[:, 0], expected)


def test_rows_that_share_a_step(read):
    assert_array_equal(read(daily("y", "1,1", "2,2", "2,2", "2,", "3,3")).dataset.values[:, 0], [1, 2, 3])
    lines = daily("y", "1,1", "2,2", "2,6", "3,3")
    with pytest.raises(
        UserError, match=r"data.aggregate: .*2 \(data.csv, row 3\) and 6 \(data.csv, row 4\).*`series`"
    ):
        read(lines)
    for how, value in {"sum": 8, "mean": 4, "last": 6}.items():
        assert_array_equal(read(lines, aggregate=how).dataset.values[:, 0], [1, value, 3])


@pytest.mark.parametrize(
    ("frequency", "rule"), [("W", "W-MON"), ("W-SUN", "W-SUN"), ("D", "D"), ("MS", "MS")]
)
def test_order_lines_are_binned_as_pandas_does(read, frequency, rule):
    random = np.random.default_rng(0)
    stamps = pd.Timestamp("2021-02-01") + pd.to_timedelta(random.integers(0, 119 * 86_400, 300), "s")
    frame = pd.DataFrame({"y": random.integers(1, 9, 300)}, stamps)
    data = read(frame, frequency=frequency, aggregate="sum", gaps="zero").dataset
    expected = frame["y"].resample(rule, closed="left", label="left").sum()
    found = pd.Series(data.values[:, 0], data.grid.times(data.steps)).dropna()
    assert len(found) >= len(expected) - (2 if frequency == "W-SUN" else 0)
    assert_array_equal(found, expected[found.index])
    with pytest.raises(UserError, match="no regular interval"):
        read(frame)


def test_a_partly_covered_week_is_not_summed(read):
    frame = pd.DataFrame({"y": 1}, pd.date_range("2021-01-06", "2021-01-26"))
    reading = read(frame, frequency="W", aggregate="sum")
    assert_array_equal(reading.dataset.values[:, 0], [7, 7, nan])
    assert "only part" in reading.notes[-1]


def test_covariates(read):
    lines = daily("id,y,wind,promo,size", "1,a,1,SE,TRUE,big", "2,a,2,,FALSE,", "1,b,3,NW,true,small")
    data = read(lines, series="id", past="WIND", future="promo", static="size").dataset
    wind, promo, size = data.covariates
    assert (wind.name, wind.categories, promo.categories, size.categories) == (
        "wind",
        ("(blank)", "NW", "SE"),
        None,
        ("big", "small"),
    )
    for covariate, expected in ((wind, [2, 0, 1]), (promo, [1, 0, 1]), (size, [0, 1])):
        assert_array_equal(covariate.values, expected)


def test_a_slip_in_spelling(read):
    lines = daily("kind,y", *(f"{day},blue,1" for day in range(1, 20)), "20,Blue.,1")
    assert read(lines, past="kind").dataset.covariates[0].categories == ("blue",)
    with pytest.raises(UserError, match=r'"Blue." in a few rows and "blue" in many'):
        read(lines, series="kind")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"future": "Y"}, "data.future: .*already in data.target.*shown the values"),
        ({"past": "x", "future": "x"}, "data.future: .*already in data.past"),
        ({"static": "x"}, "data.static: .*changes within"),
        ({"past": "dirty"}, 'data.past: .*"about 3"'),
        ({"series": "id"}, "data.series: .*row 3 names no series"),
        ({"frequency": "15m"}, "data.frequency: .*not a frequency"),
        ({"timezone": "Europe/Londn"}, 'data.timezone: .*"Europe/London"'),
        ({"start": "2022"}, "data.start: no rows"),
    ],
)
def test_mistakes_name_their_key(read, keys, message):
    with pytest.raises(UserError, match=message):
        read(daily("id,y,x,dirty", "1,a,1,1,1", "2,,2,2,2", "3,a,3,3,about 3"), **keys)


@pytest.mark.parametrize("order", [1, -1])
def test_what_happened_overrides_what_was_planned(read, order):
    actual = ["2024-01-01,5,1.0,no", "2024-01-02,6,2.0,red", "2024-01-03,7,,red"]
    planned = ["2024-01-02,,4.0,blue", "2024-01-03,,3.0,blue", "2024-01-04,,5.0,blue"]
    data = read(["date,y,price,tag", *(actual + planned)[::order]], future=["price", "tag"]).dataset
    tag = data.covariate("tag")
    assert data.covariate("price").values.tolist() == [1, 2, 3, 5]
    assert [tag.categories[int(code)] for code in tag.values] == ["no", "red", "red", "blue"]
