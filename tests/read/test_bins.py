"""Part periods, counts and absent steps."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal
from pandas.tseries.holiday import USFederalHolidayCalendar

from crosscast.errors import UserError
from crosscast.experiment.schema import DataSettings

HOURS = pd.date_range("2024-01-01", periods=24 * 60, freq="h")
WEEKDAYS = pd.bdate_range("2021-01-04", periods=5 * 60)
DAILY, WEEKLY = ({"frequency": each, "aggregate": "sum"} for each in "DW")


def ones(stamps, **more):
    return pd.DataFrame({"time": stamps, "y": 10.0, **more})


def values(data):
    return pd.Series(
        data.values[:, 0], [np.array(data.series)[data.owners], data.grid.times(data.steps)]
    ).dropna()


def events(count, days, seed=0):
    seconds = np.random.default_rng(seed).integers(0, days * 86_400, count)
    return (pd.Timestamp("2024-01-01") + pd.to_timedelta(seconds, "s")).sort_values()


@pytest.mark.parametrize("aggregate", ["sum", "mean"])
@pytest.mark.parametrize("blank", [False, True])
def test_a_day_that_lacks_hours_is_left_out_wherever_it_is(read, blank, aggregate):
    lost = np.isin(np.arange(len(HOURS)), [*range(9), *range(484, 504), *range(1418, 1438)])
    table = ones(HOURS).assign(y=np.where(lost, nan, 10)) if blank else ones(HOURS[~lost])
    data = read(table, frequency="D", aggregate=aggregate).dataset
    assert list(values(data)) == [240 if aggregate == "sum" else 10] * 57
    assert [step for _, step in data.bins.parts] == [0, 20, 59]


def test_each_series_and_target_is_judged_alone(read):
    spans = {"a": HOURS, "late": HOURS[:-3], "new": HOURS[500:], "two-hourly": HOURS[::2]}
    table = pd.concat(ones(stamps, meter=name) for name, stamps in spans.items())
    found = values(read(table, series="meter", **DAILY).dataset).groupby(level=0).agg(["min", "size"])
    assert found.to_numpy().tolist() == [[240, 60], [240, 59], [240, 39], [120, 60]]
    table = ones(HOURS, z=np.where(HOURS[-12] > HOURS, 1, nan))
    assert_array_equal(read(table, target=["y", "z"], **DAILY).dataset.values[-1], [240, nan])


@pytest.mark.parametrize("gaps", ["auto", "mask", "zero", "ignore"])
def test_holidays_do_not_hide_a_last_week_that_is_cut_short(read, gaps):
    data = read(ones(WEEKDAYS[:-2].delete([69, 70])), gaps=gaps, **WEEKLY).dataset
    assert list(values(data)) == [50] * 13 + [40, 40] + [50] * 44


@pytest.mark.parametrize("keys", [{"aggregate": "sum", "gaps": "zero"}, {"aggregate": "count"}])
def test_short_weeks_and_half_days_do_not_hide_a_cut(read, keys):
    weeks = read(ones(WEEKDAYS[:92].delete([43, 44])), frequency="W", **keys).dataset
    hours = HOURS[(HOURS.hour >= 9) & (HOURS.hour < np.where(HOURS.day_of_week == 5, 13, 18))]
    ends = {"2024-02-21 13:00": 1, "2024-02-24 12:00": 0}
    days = [read(ones(hours[hours <= end]), frequency="D", **keys).dataset for end in ends]
    assert [len(each.bins.parts) for each in (weeks, *days)] == [1, *ends.values()]


def test_blanks_are_not_summed_as_zeros(read):
    table = ones(pd.date_range("2021-01-04", periods=70))
    table.loc[8:12, "y"] = nan
    assert_array_equal(read(table, gaps="zero", **WEEKLY).dataset.values[:3, 0], [70, nan, 70])


def test_a_mean_needs_fewer_readings_than_a_sum(read):
    table = ones(pd.date_range("2021-01-04", periods=400, freq="15min").delete([50, 399]))
    assert [len(values(read(table, frequency="h", aggregate=each).dataset)) for each in ("mean", "sum")] == [
        100,
        98,
    ]
    with pytest.raises(UserError, match="no whole W-MON step"):
        read(table, **WEEKLY)


def test_a_blank_day_is_a_loss_and_an_absent_one_may_be_a_holiday(read):
    table = ones(pd.date_range("2021-01-04", periods=70))
    table.loc[10, "y"] = nan
    reading = read(table.drop(30), **WEEKLY)
    assert_array_equal(reading.dataset.values[:5, 0], [70, nan, 70, 70, 60])
    assert "Kept 1 step" in reading.notes[1]


@pytest.mark.parametrize(
    "is_open",
    [
        (HOURS.hour >= 9) & (HOURS.hour < np.where(HOURS.day_of_week == 5, 13, 18)),
        (HOURS.hour >= 9) & (HOURS.hour < np.where(HOURS.month == 1, 15, 21)),
    ],
)
def test_short_days_that_recur_are_whole(read, is_open):
    table = pd.concat([ones(HOURS, shop="always"), ones(HOURS[is_open], shop="other")])
    found = values(read(table, series="shop", **DAILY).dataset)["other"]
    assert_array_equal(found, ones(HOURS[is_open]).resample("D", on="time").y.sum())


def test_months_of_working_days_with_holidays_are_whole(read):
    days = pd.date_range(
        "2021-01-01", "2023-12-31", freq=pd.offsets.CDay(calendar=USFederalHolidayCalendar())
    )
    found = values(read(ones(days), frequency="MS", aggregate="sum").dataset)
    assert_array_equal(found[-35:], ones(days).resample("MS", on="time").y.sum()[-35:])


def test_days_without_a_sale_do_not_make_part_weeks(read):
    random, days = np.random.default_rng(0), pd.date_range("2021-01-04", periods=700)
    table = pd.DataFrame({"time": days, "y": random.poisson(1.2, 700)}).query("y > 0")
    found = values(read(table, **WEEKLY).dataset)
    assert_array_equal(
        found[1:-1], table.resample("W-MON", on="time", closed="left").y.sum()[1 : len(found) - 1]
    )


@pytest.mark.parametrize("keys", [{}, {"target": "item"}])
def test_rows_are_counted_and_a_step_without_any_is_0(read, keys):
    stamps = events(2000, 40)
    table = pd.DataFrame({"at": stamps[stamps.day != 20], "item": "tea"})
    data = read(table.to_csv(index=False), frequency="D", aggregate="count", **keys).dataset
    assert_array_equal(data.values[:, 0], table.resample("D", on="at").size())
    cut = read(table[table["at"] < "2024-02-09 11:00"], frequency="D", aggregate="count", **keys).dataset
    assert_array_equal(cut.values[:, 0], [*data.values[:-1, 0], nan])


def test_a_count_needs_no_target_and_needs_times(read):
    assert DataSettings(aggregate="Count").target == ["count"]
    with pytest.raises(UserError, match=r"data.aggregate: `count` needs rows with times"):
        read("item\ntea\ntea", aggregate="count")


@given(
    st.sampled_from(["readings", "orders", "count"]),
    st.integers(500, 950),
    st.integers(0, 300),
    st.integers(0, 99),
)
def test_new_rows_give_what_the_joined_history_would(read, update, kind, cut, overlap, seed):
    random = np.random.default_rng(seed)
    stamps = (
        pd.date_range("2024-01-01", periods=334, freq="D").repeat(3)
        if kind == "readings"
        else events(1002, 70, seed)
    )
    table = pd.DataFrame({"time": stamps, "id": [*"abc"] * 334, "y": random.integers(1, 9, 1002)})
    table = table.assign(price=random.integers(1, 9, 1002), tag=random.choice(["x", "z", ""], 1002))
    keys = {"series": "id", "past": ["price", "tag"], "frequency": "W"}
    keys |= {"readings": {"aggregate": "sum"}, "orders": {"aggregate": "sum", "gaps": "zero"}}.get(
        kind, {"aggregate": "count"}
    )
    joined, later = read(table, **keys).dataset, update(read(table[:cut], **keys), table[cut - overlap :])
    # Whether the very last week is whole is judged by the pauses seen so far.
    weeks = joined.grid.times(np.array([1, joined.steps.max() - 1]))
    assert_allclose(*(values(each).loc[:, weeks[0] : weeks[1]] for each in (later, joined)))
    inner = [(each.steps > 0) & (each.steps < joined.steps.max()) for each in (later, joined)]
    for name in keys["past"]:
        assert_allclose(later.covariate(name).values[inner[0]], joined.covariate(name).values[inner[1]])


@pytest.mark.parametrize("gaps", ["auto", "zero"])
def test_corrections_and_rolling_exports_take_nothing_away(read, update, gaps):
    table = ones(pd.date_range("2021-01-01", "2021-06-30"))
    saved = read(table, frequency="MS", aggregate="sum", gaps=gaps)
    assert list(values(update(saved, table[2:]))) == [310, 280, 310, 300, 310, 300]
    assert list(values(update(saved, table.iloc[[-9, -5]].assign(y=11))))[-1] == 302


def test_a_plan_completes_the_covariates_of_a_part_week(read, update):
    table = ones(pd.date_range("2021-01-04", periods=77), deal=[0] * 63 + [7] * 3 + [0] * 11)
    table.loc[66:, "y"] = nan
    saved = read(table[:66], future="deal", **WEEKLY)
    assert list(update(saved, table[66:]).covariate("deal").values[-2:]) == [3, 0]
    assert list(update(saved, table.iloc[[63]].assign(y=nan, deal=5)).covariate("deal").values[-1:]) == [5]
    planned = read(table, future="deal", **WEEKLY)
    assert list(update(planned, table[66:67].assign(y=1, deal=7)).covariate("deal").values[-2:]) == [4, 0]


def test_one_new_day_is_not_taken_for_a_week(read, update):
    saved = read(ones(WEEKDAYS[:-5]), **WEEKLY)
    assert list(values(update(saved, ones(WEEKDAYS[-5:-4])))) == [50] * 59


@pytest.mark.parametrize("keys", [{"frequency": "D"}, WEEKLY])
def test_no_zeros_are_invented_between_a_run_and_its_new_rows(read, update, keys):
    days = pd.date_range("2021-01-04", periods=140)
    table = pd.concat([ones(days, sku="a"), ones(days[::3], sku="b")])
    saved = read(table[table["time"] < days[101]], series="sku", gaps="zero", **keys)
    found = values(update(saved, table[table["time"] >= days[126]]))
    expected = values(read(table, series="sku", gaps="zero", **keys).dataset)
    dates = expected.index.get_level_values(1)
    assert found.equals(expected[(dates < days[98 if keys is WEEKLY else 101]) | (dates >= days[126])])


SALES = {
    "units": lambda random: random.poisson(0.8, 300),
    "returns": lambda random: np.where(np.arange(300) == 7, -1, random.poisson(0.8, 300)),
    "revenue": lambda random: random.poisson(2, 300) * 4.99,
    "lumpy": lambda random: (random.random(300) < 0.4) * random.integers(20, 60, 300),
}
READINGS = {
    "a level": lambda random: random.normal(100, 5, 300) * (random.random(300) < 0.5),
    "a few losses": lambda random: random.integers(5, 400, 300) * (random.random(300) < 0.85),
    "an outage": lambda random: (1 + random.poisson(2, 300)) * (abs(np.arange(300) - 150) > 40),
}


@pytest.mark.parametrize("name", [*SALES, *READINGS])
def test_amounts_that_have_no_row_when_they_are_0_need_gaps(read, name):
    amounts = (SALES | READINGS)[name](np.random.default_rng(0))
    table = pd.DataFrame({"time": pd.date_range("2021-01-01", periods=300), "y": amounts}).query("y != 0")
    if name in SALES:
        with pytest.raises(UserError, match=r"data.gaps: .*hardly ever 0.*`gaps: zero`"):
            read(table)
    assert read(table, gaps="mask" if name in SALES else "auto").missing > 30
