"""Seasons follow the local clock, while forecasts and scores keep to real steps."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crosscast.dataset.wall_clock import WallClock
from crosscast.read.sniff.gridding import grid_from
from support import dataset, of, run

pytestmark = pytest.mark.usefixtures("here")

ZONE = "Europe/Berlin"
SPRING, AUTUMN = "2024-03-31", "2024-10-27"


def load(times):
    hours = pd.DatetimeIndex(times).hour
    return 20 + 80.0 * ((hours >= 8) & (hours < 17))


def office(end, frequency="h", days=24):
    last = pd.Timestamp(end, tz=ZONE)
    times = pd.date_range(last - pd.Timedelta(days=days), last, freq=frequency)
    noise = np.random.default_rng(0).normal(0, 0.5, len(times))
    return pd.DataFrame({"date": times, "sales": load(times) + noise})


def assert_follows_the_clock(table, tolerance=22):
    """A step that is an hour out is wrong by 80."""
    np.testing.assert_allclose(table["forecast"], load(table["time"]), atol=tolerance)


@pytest.mark.parametrize("day", [SPRING, AUTUMN])
@pytest.mark.parametrize(
    "model",
    [
        {"name": "ridge"},
        {"name": "ridge", "training": {"strategy": "recursive"}},
        {"name": "ensemble", "members": ["ridge", "seasonal_naive"]},
        pytest.param({"name": "ets"}, marks=pytest.mark.extras),
        pytest.param({"name": "mlp"}, marks=pytest.mark.torch),
    ],
    ids=str,
)
def test_the_day_after_the_change(day, model):
    result = run(office(f"{day} 23:00"), {"model": model, "window.horizon": 24, "quantiles": [0.1, 0.9]})
    for name in model["name"], "seasonal_naive":
        assert_follows_the_clock(of(result.forecast, name))
        assert_follows_the_clock(of(result.predictions, name))
        again = result.predict(model=name)[["forecast", "q0.9"]]
        np.testing.assert_allclose(again, of(result.forecast, name)[["forecast", "q0.9"]], rtol=1e-4)
    assert result.alerts.empty


@pytest.mark.parametrize("frequency", ["h", "15min"])
@pytest.mark.parametrize("eve", ["2024-03-30", "2024-10-26"])
def test_a_change_inside_the_horizon(eve, frequency):
    """In spring its last steps are the first of the working day, and lie beyond a horizon of local steps."""
    frame = office(f"{eve} 07:00", frequency, days=10)
    horizon = pd.Timedelta("1D") // pd.Timedelta(pd.tseries.frequencies.to_offset(frequency))
    result = run(frame, {"model": "ridge", "window.horizon": horizon})
    real = pd.date_range(frame["date"].iloc[-1], periods=horizon + 1, freq=frequency)[1:]
    for name in "ridge", "seasonal_naive":
        for forecast in of(result.forecast, name), result.predict(model=name):
            assert list(forecast["time"]) == list(real)
            assert_follows_the_clock(forecast)


@pytest.mark.parametrize("day", [SPRING, AUTUMN])
def test_every_real_step_is_scored_and_none_leaks(day):
    frame = office(f"{day} 12:00", "30min", days=8).assign(heat=lambda table: table["sales"].shift(-1))
    settings = {"window.horizon": 3, "split.test": 40, "data.past": "heat", "training.refit": False}
    result = run(frame, settings)
    scored = of(result.predictions)
    assert list(scored[scored["step"] == 1]["time"]) == list(frame["date"][-40:-2])
    np.testing.assert_array_equal(scored["actual"], frame.set_index("date")["sales"][scored["time"]])
    for origin in frame["date"][-28:-16]:
        forecast = result.predict(model="echo", at=origin)["forecast"]
        np.testing.assert_allclose(forecast, scored[scored["origin"] == origin]["forecast"], rtol=1e-5)


def test_covariates_are_needed_for_the_real_steps_only():
    frame = office(f"{AUTUMN} 06:00", days=10).assign(open=lambda table: load(table["date"]) > 20)
    frame.loc[frame.index[-24:], "sales"] = np.nan
    result = run(frame, {"model": "ridge", "data.future": "open", "window.horizon": 24})
    assert list(of(result.forecast, "ridge")["time"]) == list(frame["date"][-24:])


def test_a_stale_series_is_bridged_across_a_change():
    frame = office(f"{SPRING} 23:00")
    both = pd.concat([frame.assign(item="a"), frame[:-40].assign(item="late")])
    forecast = of(run(both, {"model": "ridge", "window.horizon": 24}).forecast, "ridge")
    assert len(forecast) == 48
    assert_follows_the_clock(forecast)


def quarter_hours(first, *lengths):
    return replace(dataset(*map(np.arange, lengths)), grid=grid_from("15min", first, ZONE))


def test_without_a_change_the_rows_are_read_as_they_are():
    assert WallClock.of(quarter_hours("2024-06-01", 500)) is None


@given(day=st.sampled_from([SPRING, AUTUMN]), lengths=st.lists(st.integers(1, 30), max_size=3))
def test_rows_keep_their_local_time_and_show_nothing_later(day, lengths):
    data = quarter_hours(day, 40, *lengths)
    clock = WallClock.of(data)
    wall = clock.data
    np.testing.assert_array_equal(wall.grid.local(wall.steps[clock.rows]), data.grid.local(data.steps))
    assert all((np.diff(wall.steps[span]) == 1).all() for span in wall.spans())
    for row, seen in enumerate(clock.seen):
        assert np.nanmax(wall.values[wall.starts[data.owners[row]] : seen + 1]) <= data.values[row]
