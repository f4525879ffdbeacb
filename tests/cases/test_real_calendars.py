"""Closures, part periods, blanks and new rows, from a simulated table to its dated forecast."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import crosscast
from support import of, run

pytestmark = pytest.mark.usefixtures("here")

WEEK = np.array([100, 80, 80, 90, 130, 220, 60.0])
RIDGE = {"model": "ridge", "window.horizon": 7}


def noisy(dates, level, **more):
    noise = np.random.default_rng(0).normal(0, 1, len(dates))
    return pd.DataFrame({"date": dates, "sales": level + noise, **more})


def ridge(result):
    return of(result.forecast, "ridge")


@pytest.mark.parametrize("gaps", ["auto", "ignore"])
def test_trading_hours_are_forecast_from_monday_morning(gaps):
    hours = pd.date_range("2023-01-02", "2023-04-04", freq="h")
    hours = hours[(hours.day_of_week < 5) & (hours.hour >= 9) & (hours.hour < 17)]
    table = noisy(hours, 10 * hours.hour.to_numpy())
    result = run(table[:-8], RIDGE | {"data.gaps": gaps})
    assert list(ridge(result)["time"]) == list(hours[-8:-1])
    assert_allclose(ridge(result)["forecast"], 10 * hours.hour[-8:-1], atol=3)
    later = crosscast.load(result.folder).predict(table[-8:-4], horizon=4, model="ridge")
    assert list(later["time"]) == list(hours[-4:])
    assert_allclose(later["forecast"], [130, 140, 150, 160], atol=3)


def test_a_shop_that_closes_while_others_are_open_is_not_forecast_then():
    days = pd.date_range("2023-01-02", periods=147)
    table = pd.concat(noisy(days, WEEK[days.day_of_week], item=name, price=1 + days.day % 3) for name in "ab")
    table = table[(table["item"] == "a") | (table["date"].dt.day_of_week < 6)]
    table.loc[table["date"] > days[-8], "sales"] = np.nan
    result = run(table, RIDGE | {"data.future": "price"})
    for forecast in (ridge(result), crosscast.load(result.folder).predict(model="ridge")):
        assert list(forecast["time"]) == [*days[-7:], *days[-7:-1]]
        assert_allclose(forecast["forecast"], [*WEEK, *WEEK[:6]], atol=4)
    assert result.alerts.empty


def test_a_part_week_is_reported_and_later_rows_complete_it():
    days = pd.bdate_range("2021-01-04", periods=310)
    table, weekly = noisy(days, 100), RIDGE | {"data.frequency": "W", "data.aggregate": "sum"}
    result = crosscast.load(run(table[:-7], weekly).folder)
    assert_allclose(ridge(result)["forecast"], 500, atol=8)
    assert result.alerts[["time", "kind"]].to_numpy().tolist() == [[days[-10], "part_step"]]
    completed = result.predict(table[-7:-5], model="naive")
    assert (completed["origin"][0], completed["forecast"][0]) == (
        days[-10],
        pytest.approx(table["sales"][-10:-5].sum()),
    )
    pd.testing.assert_frame_equal(*(result.predict(rows, model="ridge") for rows in (table[-7:], table)))


@pytest.mark.parametrize("mark", [20, "sale"])
def test_a_blank_promotion_is_no_promotion(mark):
    days = pd.date_range("2023-01-02", periods=300)
    on = np.append(np.random.default_rng(1).random(293) < 0.2, [0, 1, 0, 0, 0, 1, 0]) > 0
    table = noisy(days, 100 + 80 * on, deal=pd.Series(mark, range(300)).where(on))
    table.loc[293:, "sales"] = np.nan
    assert_allclose(
        ridge(run(table, RIDGE | {"data.future": "deal"}))["forecast"], 100 + 80 * on[-7:], atol=4
    )


def test_the_saved_experiment_reads_the_file_as_the_run_did(here):
    days = pd.date_range("2023-01-02", periods=100)
    noisy(days, WEEK[days.day_of_week])[days.day_of_week != 2].to_csv(
        "d.csv", sep=";", decimal=",", index=False
    )
    first = crosscast.run({"data": {"path": "d.csv", "target": "sales"}, "model": "naive"}, report=False)
    assert first.experiment.data.open == ["Mon-Tue", "Thu-Sun"]
    (table,) = json.loads((first.folder / "data/specification.json").read_text())["tables"]
    assert (table["layout"]["separator"], table["decimal_commas"]) == (";", ["sales"])
    again = crosscast.run(first.folder / "experiment.yaml", report=False)
    assert again.manifest.data_hash == first.manifest.data_hash
