import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

import crosscast
from crosscast.dataset.hierarchy import Hierarchy
from crosscast.dataset.names import key_of, series_name
from crosscast.forecast import Forecast
from crosscast.forecast.min_trace import Covariance, min_trace
from crosscast.forecast.reconciliation import BOTTOM_UP, SHRUNK, STRUCTURAL, Reconciliation
from support import of, run, shop

pytestmark = pytest.mark.usefixtures("here")
LEVELS = {"data.static": "size", "hierarchy": ["total", "size"], "window.horizon": 3}
MEMBERS = {"* / *": [0, 1, 2, 3], "* / large": [1, 3], "* / small": [0, 2]}


def assert_adds_up(table, column="forecast"):
    wide = table.pivot_table(column, ["model", "origin", "time"], "series")
    for name, members in MEMBERS.items():
        own = wide[wide[name].notna()]
        assert len(own)
        np.testing.assert_allclose(
            own[name], own.reindex(columns=[f"item{at}" for at in members]).sum(axis=1)
        )


def ragged():
    """With a launch in the test, a hole, and a series that ends."""
    frame = shop((150, 150, 150, 12))
    frame.loc[140, "sales"] = np.nan
    return frame[(frame["item"] != "item1") | (frame["date"] < "2024-02-15")]


@pytest.mark.parametrize("frame", [shop((90,) * 4), ragged()], ids=["complete", "ragged"])
@pytest.mark.parametrize("stride", [1, 3])
def test_every_level_adds_up(frame, stride):
    result = run(frame, LEVELS | {"quantiles": [0.1, 0.9], "window.stride": stride, "totals": 2})
    for table in result.forecast, result.predictions, result.totals.assign(time=0):
        assert_adds_up(table)
        assert (table["q0.1"] <= table["q0.9"]).all()
    assert_adds_up(result.predictions.query("origin >= '2024-03-20'"), "actual")  # after the launch
    assert result.verdict.model == "echo"
    predicted = result.predict(model="echo")
    np.testing.assert_allclose(predicted[["forecast", "q0.9"]], of(result.forecast)[["forecast", "q0.9"]])
    one = result.predict(model="echo", series="* / small")
    np.testing.assert_allclose(one["forecast"], predicted.query("series == '* / small'")["forecast"])


def test_levels_are_scored_apart():
    result = run(shop((90,) * 4), LEVELS)
    rows = of(result.predictions)
    level = rows["series"].map({"* / *": "total", "* / large": "size", "* / small": "size"}).fillna("series")
    errors = (rows["forecast"] - rows["actual"]).abs().groupby(level).mean()
    scores = of(result.metrics_by_level).set_index("level")
    np.testing.assert_allclose(scores["mae"], errors[["total", "size", "series"]])
    assert not np.allclose(scores["mae"], scores["unreconciled"])


def test_a_hole_is_no_fall_in_the_total_and_is_not_scored():
    data = run(ragged(), LEVELS | {"model": "naive"}).data
    rows = data.starts[data.series.index("* / *")] + np.array([133, 140])
    assert data.values[rows[1], 0] > 0.8 * data.values[rows[0], 0]
    assert np.isnan(data.actual[rows, 0]).tolist() == [False, True]


def test_nothing_after_an_origin_changes_its_forecast():
    frame, keys = ragged(), LEVELS | {"split.test": "2024-03-02"}
    later = frame["date"] > "2024-03-15"
    changed = frame.assign(sales=frame["sales"].mask(later, 3 * frame["sales"]))
    one, other = (
        of(run(each, keys).predictions).query("origin <= '2024-03-15'") for each in (frame, changed)
    )
    np.testing.assert_allclose(one["forecast"], other["forecast"])


def test_bounds_are_those_of_one_series():
    frame = shop((90,) * 4).assign(sales=lambda each: each["sales"].clip(upper=100))
    forecast = of(run(frame, LEVELS | {"data.bounds": [0, 100], "quantiles": 0.9}).forecast)
    total = forecast.query("series == '* / *'")
    assert forecast[forecast["series"].str.startswith("item")]["q0.9"].max() <= 100 < total["forecast"].min()
    assert (total["q0.9"] > total["forecast"]).all()


def test_an_aggregate_waits_for_every_member_s_plan():
    frame = shop((90,) * 4)
    result = run(frame, LEVELS | {"data.future": "price", "window.horizon": 1})
    plan = pd.DataFrame({"date": "2024-04-01", "item": ["item0", "item1", "item2"], "price": 2.0})
    assert set(result.predict(plan, model="echo")["series"]) == {"item0", "item1", "item2", "* / small"}
    assert set(pd.read_csv(result.folder / "future.csv")["item"]) == set(frame["item"])


def test_rows_that_are_totals_can_be_left_out(caplog):
    frame = shop((60,) * 3)
    frame = pd.concat([frame, frame.groupby("date", as_index=False)["sales"].sum().assign(item="TotalUS")])
    run(frame, {"hierarchy": "total", "model": "naive"})
    assert "name it in data.leave_out" in caplog.text
    result = run(frame, {"hierarchy": "total", "model": "naive", "data.leave_out": "totalus"})
    assert list(result.predict(frame)["series"]) == ["item0", "item1", "item2", "*"]
    assert of(result.forecast, "naive")["forecast"].iloc[-1] == pytest.approx(frame["sales"].iloc[-1])
    with pytest.raises(crosscast.UserError, match='Did you mean "TotalUS"'):
        run(frame, {"data.leave_out": "Total US"})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"hierarchy": "sise"}, 'Did you mean "size"'),
        ({"hierarchy": "item"}, "adds no series together"),
        ({"split.by": "series"}, "different ends"),
    ],
)
def test_what_cannot_add_up_is_refused(settings, message):
    with pytest.raises(crosscast.UserError, match=message):
        run(ragged(), LEVELS | settings)


@given(st.lists(st.text('ab /"\\*', min_size=1, max_size=4), min_size=2, max_size=3))
def test_a_name_gives_back_its_ids(key):
    assert key_of(series_name(tuple(key))) == tuple(key)


@pytest.mark.parametrize(("bottom", "samples"), [(6, 40), (60, 10)])
def test_min_trace_is_the_textbook_formula(bottom, samples):
    random = np.random.default_rng(bottom)
    matrix = np.vstack([np.ones(bottom), np.eye(3)[np.arange(bottom) % 3].T])
    summing = np.vstack([np.eye(bottom), matrix])
    errors = summing @ random.normal(size=(bottom, samples)) + random.normal(size=(len(summing), samples))
    covariance, base = Covariance.shrunk(errors), random.normal(size=(len(summing), 5))
    whole = np.diag(covariance.diagonal) + covariance.factor @ covariance.factor.T
    np.testing.assert_allclose(np.diag(whole), errors.var(axis=1, ddof=1))
    weighted = summing.T @ np.linalg.inv(whole)
    expected = np.linalg.solve(weighted @ summing, weighted @ base)
    np.testing.assert_allclose(min_trace(csr_array(matrix), covariance, base), expected, atol=1e-9)


def test_validation_finds_the_level_that_can_be_trusted():
    data = run(shop((90,) * 4), LEVELS | {"model": "naive"}).data
    hierarchy = Hierarchy(data, ((), ("size",)), 3)
    origins = (data.starts[:, None] + np.arange(20, 80)).ravel()
    actual = data.values[data.ahead(origins, 3)]
    noise = np.random.default_rng(0).normal(size=actual.shape) * (data.series_of(origins) >= 4)[:, None, None]
    forecast = Forecast(origins, actual + 20 * noise + 0.01)
    fitted = Reconciliation.fit(forecast, actual, hierarchy, ())
    assert np.abs(fitted.apply(forecast, hierarchy).point - actual).max() < 0.1


@pytest.mark.extras
@pytest.mark.parametrize("method", [BOTTOM_UP, "wls_struct", "mint_shrink"])
def test_it_matches_hierarchicalforecast(method):
    from hierarchicalforecast.methods import BottomUp, MinTrace

    data = run(shop((90,) * 4), LEVELS | {"model": "naive"}).data
    hierarchy, random = Hierarchy(data, ((), ("size",)), 3), np.random.default_rng(0)
    past = (data.starts[:, None] + np.arange(20, 40)).ravel()
    errors = random.normal(size=(7, 20, 3)) + random.normal(size=(20, 3))
    base = data.values[data.ahead(data.starts + 60, 3)] + random.normal(0, 5, (7, 3, 1))
    ours = {
        BOTTOM_UP: Reconciliation.by(BOTTOM_UP, ()),
        "wls_struct": Reconciliation.by(STRUCTURAL, (), data.series),
        "mint_shrink": Reconciliation.by(SHRUNK, (), data.series).with_errors(
            past, errors.reshape(-1, 3, 1), hierarchy
        ),
    }[method].apply(Forecast(data.starts + 60, base), hierarchy)
    order, residuals = [4, 5, 6, 0, 1, 2, 3], errors.reshape(7, -1)
    inputs = {"S": np.vstack([hierarchy.matrix.toarray(), np.eye(4)]), "y_hat": base[order, :, 0]}
    if method == BOTTOM_UP:
        theirs = BottomUp()(**inputs)
    else:
        theirs = MinTrace(method)(**inputs, y_insample=residuals[order], y_hat_insample=0 * residuals)
    np.testing.assert_allclose(ours.point[order, :, 0], theirs["mean"], rtol=1e-6)


def test_a_launch_takes_nothing_from_its_siblings():
    result = run(shop((120,) * 4), LEVELS)
    before, after = (
        result.predict(model="echo", like=like).groupby("series")["forecast"].sum()
        for like in (None, {"new": "item3"})
    )
    assert after["* / *"] - before["* / *"] == pytest.approx(before["item3"], rel=0.05)
    np.testing.assert_allclose(after[["item1", "item3"]], before[["item1", "item3"]], rtol=0.02)
