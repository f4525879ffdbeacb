import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import crosscast
from support import of, run, shop

pytestmark = pytest.mark.usefixtures("here")


def panel(values):
    weeks = pd.date_range("2020-01-06", periods=values.shape[1], freq="W-MON")
    return pd.concat(pd.DataFrame({"date": weeks, "item": at, "sales": own}) for at, own in enumerate(values))


def totals(frame, **settings):
    keys = {"model": "recent_mean", "window.horizon": 4, "totals": [4], "quantiles": [0.05, 0.95]}
    return run(frame, keys | settings)


def test_independent_errors_grow_with_the_root_of_the_steps():
    result = totals(panel(np.random.default_rng(0).normal(100, 10, (60, 200))))
    total, steps = (of(each, "recent_mean") for each in (result.totals, result.forecast))
    assert (total["q0.95"] - total["forecast"]).mean() == pytest.approx(norm.ppf(0.95) * 10 * 2, rel=0.15)
    assert total["q0.95"].sum() < steps["q0.95"].sum()
    np.testing.assert_allclose(total["forecast"], steps.groupby("series", sort=False)["forecast"].sum())
    assert of(result.metrics_of_totals, "recent_mean")["hit_0.95"][0] == pytest.approx(95, abs=2)


def test_a_rare_sale_is_likely_within_a_total():
    values = (np.random.default_rng(1).random((80, 160)) < 0.04) * 3.0
    result = totals(panel(values), **{"window.horizon": 8, "totals": 8, "quantiles": 0.9})
    assert of(result.metrics_of_totals, "recent_mean")["hit_0.9"][0] > 87
    assert of(result.totals, "recent_mean")["q0.9"].mean() > 2
    assert result.totals["q0.5"].min() >= 0


def test_scores_are_of_the_actual_sums_and_skip_those_with_a_hole():
    frame = shop()
    frame.loc[65, "sales"] = np.nan
    result = totals(frame, totals=[2, 4])
    for steps in 2, 4:
        rows = of(result.predictions, "recent_mean").query("step <= @steps").groupby(["series", "origin"])
        sums = rows[["actual", "forecast"]].sum()[rows.size() == steps]
        scores = of(result.metrics_of_totals, "recent_mean").set_index("steps").loc[steps]
        assert scores["n"] == len(sums) < rows.ngroups
        assert scores["mae"] == pytest.approx((sums["actual"] - sums["forecast"]).abs().mean())


def test_a_closed_day_adds_nothing():
    frame = shop((140, 140))
    result = totals(
        frame[(frame["item"] == "item0") | (frame["date"].dt.day_of_week != 2)], model="seasonal_naive"
    )
    steps = of(result.forecast, "seasonal_naive").groupby("series")["forecast"]
    assert steps.size().tolist() == [4, 3]
    np.testing.assert_allclose(of(result.totals, "seasonal_naive")["forecast"], steps.sum())


def test_predict_gives_the_run_s_totals():
    result = totals(shop())
    pd.testing.assert_frame_equal(
        crosscast.load(result.folder).predict(model="recent_mean", totals=True),
        of(result.totals, "recent_mean"),
        check_dtype=False,
    )
    with pytest.raises(crosscast.UserError, match="no totals within this horizon"):
        result.predict(horizon=2, totals=True)


def test_a_total_beyond_the_horizon_is_refused():
    with pytest.raises(crosscast.UserError, match=r"totals: a total of 5 steps needs a window\.horizon"):
        totals(shop(), totals=5)
