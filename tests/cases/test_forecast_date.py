"""Every live series is forecast for the steps after the data's end, and an ended one is reported."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crosscast
from crosscast import UserError
from crosscast.dataset.ends import Outlook
from support import Echo, dataset, of, run, shop

pytestmark = pytest.mark.usefixtures("here")

WEEK = np.array([100, 80, 80, 90, 140, 200, 40.0])
END, NEXT_WEEK = "2024-03-31", pd.date_range("2024-04-01", periods=7)
VALUES = ["forecast", "q0.1", "q0.9"]


def weekly_pattern(missing, days=140):
    """Each item lacks so many of its last days."""
    random, dates = np.random.default_rng(0), pd.date_range(end=END, periods=days)
    parts = (
        pd.DataFrame(
            {"date": dates, "item": name, "sales": WEEK[dates.day_of_week] + random.normal(0, 1, days)}
        )[: days - count]
        for name, count in missing.items()
    )
    return pd.concat(parts, ignore_index=True)


def kinds(result):
    ends = result.alerts[result.alerts["kind"].isin(["stale", "ended"])]
    return dict(zip(ends["series"], ends["kind"], strict=True))


def ended(lengths, frequency="D", horizon=7, by="time"):
    data = dataset(*(np.ones(each) if np.isscalar(each) else each for each in lengths), frequency=frequency)
    outlook = Outlook.of(data, horizon, by)
    return outlook.data.series_of(outlook.ended).tolist()


@pytest.mark.parametrize(
    ("frequency", "horizon", "stale", "gone"),
    [("D", 7, 14, 15), ("D", 28, 28, 29), ("5min", 12, 288 * 3, 288 * 8), ("W", 4, 4, 20), ("MS", 1, 3, 4)],
)
def test_how_long_a_live_series_may_be_silent(frequency, horizon, stale, gone):
    length = 3 * gone + 20
    assert ended([length, length, length - stale, length - gone], frequency, horizon) == [3]


def test_a_series_that_often_pauses_is_given_longer():
    sparse = np.where(np.arange(300) % 30, np.nan, 1.0)
    assert ended([300, 300, np.r_[sparse[:250], 1], 250, sparse[:200]]) == [3, 4]


def test_when_most_stop_together_they_have_not_ended():
    assert ended([300, 228, 228, 226, 228, 100]) == [5]


def test_series_that_end_one_after_another_have_ended():
    assert ended(range(300, 100, -20)) == list(range(1, 10))


def test_one_wrong_date_does_not_bridge_the_others_over_years():
    stray = np.r_[np.ones(100), np.full(3000, np.nan), 1]
    assert ended([100, 100, 100, stray]) == [0, 1, 2]


@pytest.mark.parametrize(("frequency", "by"), [("D", "series"), (None, "time")])
def test_without_shared_dates_each_series_keeps_its_own_end(frequency, by):
    outlook = Outlook.of(dataset(np.ones(300), np.ones(298), np.ones(20), frequency=frequency), 7, by)
    assert outlook.data.steps[outlook.origins].tolist() == [299, 297, 19]


@given(
    lengths=st.lists(st.integers(1, 80), min_size=1, max_size=6),
    horizon=st.integers(1, 9),
    until=st.none() | st.integers(0, 90),
)
def test_no_forecast_is_dated_before_the_data_ends(lengths, horizon, until):
    random = np.random.default_rng(sum(lengths))
    series = [np.r_[1, np.where(random.random(each - 1) < 0.3, np.nan, 1)] for each in lengths]
    data = dataset(*series, frequency="D")
    outlook = Outlook.of(data, horizon, "time", until)
    end = data.last_step if until is None else min(until, data.last_step)
    steps = outlook.data.steps[outlook.data.ahead(outlook.origins, horizon)]
    assert len(steps) and (steps == end + 1 + np.arange(horizon)).all()
    assert len(outlook.origins) + len(outlook.ended) == len(lengths)
    assert (outlook.data.values[outlook.latest] == 1).all()


RECURSIVE = {"training": {"strategy": "recursive"}}


@pytest.mark.parametrize(
    "model",
    [
        {"name": "ridge"},
        {"name": "ridge", "features": {"preset": "plain"}},
        {"name": "ridge", "training": {"scope": "per_series"}},
        {"name": "ridge", **RECURSIVE},
        {"name": "seasonal_naive"},
        {"name": "ensemble", "members": ["ridge", "seasonal_naive"]},
        pytest.param({"name": "ets"}, marks=pytest.mark.extras),
        pytest.param({"name": "mlp"}, marks=pytest.mark.torch),
        pytest.param({"name": "mlp", **RECURSIVE}, marks=pytest.mark.torch),
    ],
    ids=str,
)
def test_a_stale_series_is_bridged_to_the_right_weekdays(model):
    frame = weekly_pattern({"a": 0, "b": 0, "c": 0, "late": 2, "later": 10, "gone": 60})
    result = run(frame, {"model": model, "window.horizon": 7, "quantiles": [0.1, 0.9]})
    forecast = of(result.forecast, model["name"])
    assert kinds(result) == {"late": "stale", "later": "stale", "gone": "ended"}
    assert list(forecast["time"]) == list(NEXT_WEEK) * 5
    np.testing.assert_allclose(forecast["forecast"], np.tile(WEEK, 5), atol=8)
    width = (forecast["q0.9"] - forecast["q0.1"]).groupby(forecast["series"]).mean()
    assert width["later"] > 1.1 * width["a"]
    np.testing.assert_allclose(result.predict(model=model["name"])[VALUES], forecast[VALUES], rtol=1e-4)


def test_the_interval_of_a_random_walk_is_that_of_the_real_distance():
    walks = 1000 + np.random.default_rng(0).normal(size=(200, 120)).cumsum(axis=1)
    dates = pd.date_range(end=END, periods=120)
    frame = pd.DataFrame(walks.T, dates).rename_axis("date").reset_index().melt("date", None, "item", "sales")
    frame = frame[(frame["item"] >= 80) | (frame["date"] <= dates[-13])]
    forecast = of(
        run(frame, {"model": "naive", "window.horizon": 2, "quantiles": [0.1, 0.9]}).forecast, "naive"
    )
    stale = forecast[(forecast["series"].astype(int) < 80) & (forecast["step"] == 1)]
    assert (stale["q0.9"] - stale["q0.1"]).mean() == pytest.approx(2 * 1.28 * np.sqrt(13), rel=0.15)


def test_a_stale_interval_does_not_grow_from_the_easiest_step():
    """The last value is a good forecast a week ahead, and a poor one at any other step."""
    settings = {"model": "naive", "window.horizon": 7, "quantiles": [0.1, 0.9]}
    late = of(run(weekly_pattern({"a": 0, "late": 8}), settings).forecast, "naive").query("series == 'late'")
    assert (late["q0.9"] - late["q0.1"]).min() > 100


def test_predict_keeps_to_the_same_rule(caplog):
    frame = weekly_pattern({"a": 0, "b": 0, "late": 3, "gone": 60})
    old = frame["date"] <= "2024-03-20"
    result = run(frame[old], {"window.horizon": 7, "quantiles": [0.1, 0.9]})
    new = frame[~old & (frame["item"] != "b")]
    whole = result.predict(new, model="echo")
    assert list(whole["time"]) == list(NEXT_WEEK) * 3
    np.testing.assert_allclose(whole["forecast"], np.tile(WEEK, 3), atol=8)
    assert 'bridges missing steps at the end of "b", "late"' in caplog.text
    alone = result.predict(new, model="echo", series="b")
    pd.testing.assert_frame_equal(alone, whole[whole["series"] == "b"].reset_index(drop=True), rtol=1e-5)
    with pytest.raises(UserError, match='no forecast for the ended series "gone"'):
        result.predict(model="echo", series="gone")


def test_at_is_the_same_as_data_that_stops_there():
    frame = weekly_pattern({"a": 0, "b": 0, "late": 12})
    frame = frame[(frame["item"] != "b") | ~frame["date"].between("2024-03-22", "2024-03-27")]
    result = run(frame[frame["date"] <= "2024-03-10"], {"window.horizon": 7})
    cut = result.predict(frame[frame["date"] <= "2024-03-24"], model="echo")
    assert set(cut["origin"].astype(str)) == {"2024-03-24"}
    pd.testing.assert_frame_equal(result.predict(frame, model="echo", at="2024-03-24"), cut)


def test_the_estimator_keeps_to_it():
    frame = weekly_pattern({"a": 0, "late": 3})
    forecaster = crosscast.Forecaster("ridge", target="sales", series="item", horizon=7).fit(frame)
    assert list(forecaster.predict()["time"]) == list(NEXT_WEEK) * 2
    own_ends = forecaster.set_params(split_by="series").fit(frame).predict()
    assert set(own_ends["origin"].astype(str)) == {END, "2024-03-28"}


def test_future_csv_asks_only_for_the_steps_that_are_forecast():
    frame = shop((70, 70, 70, 70)).drop(index=[*range(137, 140), *range(160, 210)])
    result = run(frame, {"data.future": "price", "data.past": "visits", "window.horizon": 2})
    form = pd.read_csv(result.folder / "future.csv")
    assert list(form["item"]) == ["item0"] * 2 + ["item1"] * 2 + ["item3"] * 2
    assert list(form["date"]) == ["2024-04-01", "2024-04-02"] * 3
    forecast = result.predict(form.assign(price=2), model="echo")
    np.testing.assert_allclose(forecast["forecast"], np.outer([1, 2, 4], [30, 36.7]).ravel(), rtol=0.15)


HOURS = pd.date_range("2020-10-24 20:00", periods=5, freq="h")
LAYOUTS = {
    "date and time": ({"date": HOURS.date, "time": HOURS.time}, {"timezone": "Europe/London"}),
    "wide": ({"at": HOURS, "z": 1}, {"wide": True, "target": "all"}),
    "no times": ({}, {}),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_future_csv_of_any_layout_is_read_back(layout):
    columns, keys = LAYOUTS[layout]
    pd.DataFrame({**columns, "y": range(5), "x": 0.5}).to_csv("d.csv", index=False)
    settings = {"data": {"path": "d.csv", "target": "y", "future": "x"} | keys, "model": Echo}
    result = crosscast.run(settings | {"split": {"test": 0}, "executor": "inline"}, out="run", report=False)
    pd.read_csv("run/future.csv").assign(x=1).to_csv("filled.csv", index=False)
    assert list(result.predict("filled.csv")["series"]) == list(result.data.series)


def test_a_series_that_the_leader_cannot_forecast_has_no_rows():
    frame = shop()
    planned = pd.DataFrame({"date": NEXT_WEEK[:2], "item": "item1", "price": 2.0})
    result = run(pd.concat([frame, planned]), {"data.future": "price", "window.horizon": 2})
    assert set(result.forecast["series"]) == {"item1"}
    said = "There is no forecast yet for 2 of 3 series: echo leads this run, and needs price"
    assert said in result.manifest.notes[-1] and said in str(result.verdict)


def test_the_note_names_the_model_that_leads():
    blind = {"name": Echo, "label": "weak", "features": {"covariates": ["sky"]}}
    result = run(shop(), {"model": [blind, Echo], "data.future": ["price", "sky"], "window.horizon": 2})
    assert result.forecast.empty
    assert "--model echo --data" in result.manifest.notes[-1]


def test_a_leader_that_needs_no_covariate_is_not_held_up():
    frame = weekly_pattern({"a": 0}).assign(price=1.0)
    weak = {"name": "ridge", "lookback": 1, "features": {"lags": "none", "calendar": "none"}}
    result = run(frame, {"model": weak, "data.future": "price", "window.horizon": 7})
    np.testing.assert_allclose(of(result.forecast, "seasonal_naive")["forecast"], WEEK, atol=4)
    assert "the forecast of seasonal_naive, which leads" in result.manifest.notes[-1]
    assert "no forecast" not in str(result.verdict)


def test_when_one_series_runs_longer_the_others_are_still_scored():
    frame = weekly_pattern({"long": 0} | dict.fromkeys("abcd", 40), days=160)
    settings = {"window.horizon": 7}
    result = run(frame, settings)
    assert of(result.metrics_by_series)["n"].tolist() == [7 * 18] * 5
    assert any("The test ends at 2024-02-20" in note for note in result.manifest.notes)
    assert list(of(result.forecast)["time"]) == list(NEXT_WEEK) * 5
    assert result.predictor("echo").model.last_step == 159

    later = frame["date"] > "2024-02-20"
    changed = run(frame.assign(sales=frame["sales"] + 30 * later), settings)
    pd.testing.assert_frame_equal(changed.predictions, result.predictions)
