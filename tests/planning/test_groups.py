import numpy as np
import pandas as pd
import pytest

import crosscast
from crosscast.metrics import Metric
from crosscast.plugins import hookimpl
from support import of, run, shop, single

pytestmark = pytest.mark.usefixtures("here")


def errors(result):
    rows = of(result.predictions, "naive")
    return rows.assign(error=(rows["forecast"] - rows["actual"]).abs())


def test_errors_by_column_and_by_holiday():
    keys = {"model": "naive", "data.static": "size", "features.holidays": "GB-ENG", "window.horizon": 2}
    result = run(shop(), keys | {"model": "ridge", "groups": ["Size", "holiday"], "hierarchy": "total"})
    scores, rows = (
        of(result.metrics_by_group, "naive").set_index("group"),
        errors(result).query("series != '*'"),
    )
    assert list(scores.index) == ["large", "small", "other", "Good Friday"]
    for group, own in {
        "large": rows["series"] == "item1",
        "Good Friday": rows["time"] == "2024-03-29",
    }.items():
        assert scores.loc[group, ["n", "mae"]].tolist() == pytest.approx(
            [own.sum(), rows["error"][own].mean()]
        )


def test_errors_in_the_peak_follow_the_local_clock():
    times = pd.date_range("2024-03-10", "2024-04-06", freq="h", tz="Europe/London")
    frame = pd.DataFrame({"date": times, "sales": np.random.default_rng(0).normal(100, 9, len(times))})
    peak = {"peak": ["Mon-Fri 07:00-10:00", "Mon-Fri 16:00-19:00"]}
    result = run(frame, {"model": "naive", "groups": [peak, "Sat-Sun"], "split.test": 0.5})
    scores, rows = of(result.metrics_by_group, "naive").set_index("group"), errors(result)
    inside = rows["time"].dt.hour.isin([7, 8, 9, 16, 17, 18]) & (rows["time"].dt.day_of_week < 5)
    assert scores.loc["peak", "mae"] == pytest.approx(rows["error"][inside].mean())
    assert scores.loc["Sat-Sun", "n"] == (rows["time"].dt.day_of_week >= 5).sum()


@pytest.mark.parametrize(
    ("group", "message"),
    [("itme", 'Did you mean "item"'), ("holiday", "features.holidays"), ({"am": "7:00-9:00"}, "only days")],
)
def test_a_group_that_cannot_be_made_is_refused(group, message):
    with pytest.raises(crosscast.UserError, match=message):
        run(shop(), {"groups": [group]})


def test_geh_is_of_hourly_flows():
    frame = single([250, 300] * 100, frequency="15min")
    scores = of(run(frame, {"model": "naive", "metrics": ["geh", "geh_below_5"]}).metrics, "naive")
    assert scores["geh"][0] == pytest.approx(np.sqrt(2 * 200**2 / 2200)) and scores["geh_below_5"][0] == 0


def test_a_metric_sees_times_and_series():
    def terms(scored):
        chosen = (scored.series == "item1") & ~np.is_busday(scored.times.astype("M8[D]"))
        return np.where(chosen, np.abs(scored.error), np.nan)

    class Plugin:
        @hookimpl
        def crosscast_metrics(self):
            return {"weekend": Metric(terms)}

    keys = {"model": ["naive", {"name": "ensemble", "members": ["naive", "ridge"]}], "metrics": ["weekend"]}
    result = run(shop((120,) * 3), keys, plugins=[Plugin()])
    rows = errors(result).query("series == 'item1' and time.dt.day_of_week >= 5")
    assert of(result.metrics, "naive")["weekend"][0] == pytest.approx(rows["error"].mean())
