import numpy as np
import pandas as pd
import pytest

from crosscast import UserError
from support import Echo, of, run, shop, single

pytestmark = pytest.mark.usefixtures("here")


@pytest.mark.parametrize("strategy", ["direct", "recursive"])
@pytest.mark.parametrize("scope", ["global", "per_series"])
def test_at_reproduces_the_runs_own_test_forecast(strategy, scope):
    frame = shop((70, 70, 5)).drop(index=67)  # a gap ahead of the origin, and a series too new to train on
    settings = {"training.strategy": strategy, "training.scope": scope, "training.refit": False}
    result = run(frame, settings | {"data.future": "price", "window.horizon": 3, "quantiles": [0.1, 0.9]})
    scored = of(result.predictions).set_index("origin").loc["2024-03-28"]
    both = scored.merge(result.predict(model="echo", at="2024-03-28"), on=["series", "time"])
    assert len(both) == len(scored) == 8
    np.testing.assert_allclose(both[["forecast_x", "q0.9_x"]], both[["forecast_y", "q0.9_y"]], rtol=1e-6)


def test_it_repeats_forecast_csv():
    frame = shop().assign(date=lambda table: table["date"].dt.tz_localize("Europe/Oslo"))
    result = run(frame, {"window.horizon": 3, "quantiles": 0.9})
    pd.testing.assert_frame_equal(result.predict(model="echo"), of(result.forecast), check_dtype=False)


@pytest.mark.parametrize(
    ("model", "refit", "noted"), [("echo", True, True), ("echo", False, False), ("naive", True, False)]
)
def test_it_says_when_the_weights_saw_later_data(caplog, model, refit, noted):
    run(shop(), {"training.refit": refit}).predict(model=model, at="2024-03-25")
    assert ("learnt from data up to 2024-03-31" in caplog.text) == noted


def test_a_file_of_only_the_new_rows_equals_the_whole_file(here):
    frame = shop()
    old = frame["date"] < "2024-03-28"
    result = run(frame[old], {"window.horizon": 2})
    frame[~old].to_csv(here / "new.csv", index=False)
    forecast = result.predict("new.csv", model="echo")
    pd.testing.assert_frame_equal(forecast, result.predict(frame, model="echo"))
    assert set(forecast["time"].astype(str)) == {"2024-04-01", "2024-04-02"}


def test_new_rows_keep_the_saved_scalers():
    result = run(single(np.sin(np.arange(80))), {"features.center": "none", "window.lookback": 3})
    later = single(np.full(50, 1e6), "2020-03-21")
    pd.testing.assert_frame_equal(
        *(result.predict(each, model="echo", at="2020-03-20") for each in (None, later))
    )


@pytest.mark.parametrize(
    ("scope", "fallback"), [("global", "scales by the rows"), ("per_series", "repeats the last")]
)
def test_a_new_series_gets_a_stated_fallback(caplog, scope, fallback):
    result = run(shop(), {"training.scope": scope})
    forecast = result.predict(single([900.0, 905, 895], "2024-03-29").assign(item="a new one"), model="echo")
    assert fallback in caplog.text
    assert forecast["forecast"][3] == pytest.approx(900, rel=0.1)
    np.testing.assert_allclose(forecast["forecast"][:3], of(result.forecast)["forecast"], rtol=1e-6)


def test_future_csv_is_filled_in_and_passed_back():
    result = run(shop().replace({"item": {"item0": "=1+1"}}), {"data.future": "price", "window.horizon": 2})
    assert result.forecast.empty
    assert any("--model echo --data" in note for note in result.manifest.notes)
    with pytest.raises(UserError, match="needs price for the next 2 steps"):
        result.predict(model="echo")
    file, forecasts = result.folder / "future.csv", []
    for price in (1, 3):
        pd.read_csv(file).assign(price=price).to_csv(file, index=False)
        forecasts.append(result.predict(file, model="echo")["forecast"])
    assert (forecasts[0] > forecasts[1]).tolist() == [True] * 6


def test_trailing_rows_supply_the_future():
    frame = shop()
    frame.loc[frame["date"] > "2024-03-29", "sales"] = np.nan
    result = run(frame, {"data.future": "price", "window.horizon": 2})
    np.testing.assert_allclose(
        of(result.forecast)["forecast"], shop()["sales"][frame["sales"].isna()], rtol=0.25
    )
    assert not (result.folder / "future.csv").exists()


def test_a_new_row_says_how_far_the_future_must_now_reach(caplog):
    frame = shop()
    result = run(
        frame.assign(sales=frame["sales"].where(frame["date"] <= "2024-03-29")),
        {"data.future": "price", "window.horizon": 2},
    )
    with caplog.at_level("INFO", "crosscast"), pytest.raises(UserError, match="up to 2024-04-01") as refusal:
        result.predict(frame[frame["date"] == "2024-03-30"], model="echo")
    assert "future.csv" not in str(refusal.value)  # this run had no cause to write one
    assert "With the run's own rows: 3 series" in caplog.text


def test_choosing_series_horizon_and_seed():
    result = run(shop(), {"training.strategy": "recursive", "seed": [0, 1]})
    forecast = result.predict(model="echo", series=np.array(["item1"]), horizon=9, seed=1)
    assert (len(forecast), set(forecast["series"]), set(forecast["seed"])) == (9, {"item1"}, {1})
    assert forecast["forecast"][0] == pytest.approx(of(result.forecast)["forecast"][4])


def test_mistakes():
    recursive = {"name": Echo, "label": "stepwise", "training": {"strategy": "recursive"}}
    result = run(shop(), {"model": [Echo, recursive], "data.past": "visits"})
    for arguments, message in [
        ({"series": "itm1"}, 'Did you mean "item1"'),
        ({"model": "eco"}, 'Did you mean "echo"'),
        ({"seed": 5}, "not trained with seed 5"),
        ({"at": "2001-01-01"}, "the data starts later"),
        ({"at": "yesterday"}, "is not a time"),
        ({"horizon": 0}, "must be from 1"),
        ({"horizon": 2}, "trained to forecast 1 step"),
        ({"horizon": 2, "model": "stepwise"}, "past covariate visits"),
    ]:
        with pytest.raises(UserError, match=message):
            result.predict(**{"model": "echo"} | arguments)
