"""What report.html holds, for ordinary and unusual runs."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from markupsafe import escape

import crosscast
from crosscast.models import SeriesModel
from crosscast.report import Chart, Section, Trace, write_report
from report.pages import NAMES, charts, content, page, run, trace
from support import Echo, of, shop, single

pytestmark = pytest.mark.usefixtures("here")


class Broken(SeriesModel):
    def predict(self, histories):
        raise ValueError("<no luck>")


def test_every_figure_is_there(rich_run):
    expected = "leaderboard forecast future data error_by_step error_by_season error_by_series importance"
    assert set(charts(rich_run)) == set(expected.split())
    text = page(rich_run)
    assert rich_run.manifest.data_hash in text and "horizon: 3" in text and f"numpy {np.__version__}" in text


def test_names_stay_text(rich_run):
    for text in (page(rich_run), rich_run._repr_html_()):
        assert "&lt;b&gt;echo&lt;/b&gt;" in text and "<b>" not in text and "<img" not in text
    assert "北京" in page(rich_run)


def test_the_drawn_forecasts_are_those_of_the_predictions(rich_run):
    chart = charts(rich_run)["forecast"]
    best, rows = chart.traces[1], of(rich_run.predictions, "<b>echo</b>")
    rows = rows[(rows["series"] == chart.view) & (rows["seed"] == 0)]
    rows = rows[(rows["origin"] - rows["origin"].min()).dt.days % 3 == 0]
    assert chart.view in NAMES and len(rows) == 60
    np.testing.assert_array_equal(best.x, rows["time"])
    np.testing.assert_array_equal([best.y, *best.bounds], rows[["forecast", "q0.1", "q0.9"]].T)
    np.testing.assert_array_equal(trace(chart, "actual").y, rows["actual"])


def test_errors_by_weekday_are_those_of_the_predictions():
    result = run(shop(), {"window.horizon": 2})
    rows = of(result.predictions)
    expected = (rows["forecast"] - rows["actual"]).abs().groupby(rows["time"].dt.day_name().str[:3]).mean()
    line = trace(charts(result)["error_by_season"], "echo")
    assert dict(zip(line.x, line.y, strict=True)) == pytest.approx(expected.to_dict())


def test_missing_targets_and_several_targets_line_up():
    frame = shop((80,))
    frame.loc[[66, 70, 71], "sales"], frame.loc[[71, 75], "visits"] = np.nan, np.nan
    result = run(frame, {"data.target": ["sales", "visits"], "window.horizon": 2})
    candidate = next(each for each in result.study.candidates if each.name == "echo")
    assert candidate.record.score == pytest.approx(of(result.metrics)["mae"][0])
    assert len(trace(charts(result)["data"], "no value").x) == 3
    assert '<option value="visits">' in page(result) and "Error by target" in page(result)


def test_times_are_on_the_local_clock():
    times = pd.date_range("2020-03-20", periods=300, freq="h", tz="Europe/London")
    result = run(
        pd.DataFrame({"date": times, "sales": np.arange(300.0) % 24}), {"data.timezone": "Europe/London"}
    )
    drawn = charts(result)
    assert trace(drawn["forecast"], "echo").x[-1] == times[-1].tz_localize(None)
    assert trace(drawn["future"], "echo").x[0] == times[-1].tz_localize(None) + pd.Timedelta(hours=1)


@pytest.mark.parametrize("point", ["mean", "median"])
def test_it_says_what_the_forecasts_estimate(point):
    result = run(shop(), {"point": point})
    assert f"The forecasts are {point}s." in page(result) and f"{point}s" in result._repr_html_()
    assert f"The forecasts are {point}s." in page(run(shop(), {"point": point, "split.test": 0}))
    for table in (result.metrics, result.predictions, result.forecast, result.predict()):
        assert set(table["point"]) == {point}


def test_alerts_and_post_processing_are_listed():
    frame = shop()
    assert "Alerts" not in page(run(frame))
    frame.loc[69, "sales"] = 5000
    result = run(frame, {"quantiles": [0.1, 0.9]})
    spike = result.alerts.query("kind == 'spike'")
    assert spike[["series", "time"]].to_numpy().tolist() == [["item0", pd.Timestamp("2024-03-31")]]
    assert "Alerts" in page(result) and f"<td>{spike['detail'].iloc[0]}</td>" in page(result)
    steps = result.manifest.jobs[0].postprocessing
    assert any("quantile" in each for each in steps)
    assert all(str(escape(each)) in page(result) for each in steps)


def test_no_test_part():
    result = run(shop(), {"split.test": 0})
    assert set(charts(result)) == {"future", "data"}
    assert "Nothing was scored." in page(result) and "Leaderboard" not in page(result)


def test_rows_with_no_times():
    result = run(shop((90,)).drop(columns="date"), {"data.time": False})
    drawn = charts(result)
    assert list(trace(drawn["future"], "echo").x) == [90] and drawn["data"].x_title == "row"
    assert "error_by_season" not in drawn


def test_a_failed_job_is_named():
    result = run(shop(), {"model": [Broken, Echo]})
    assert "1 of 5 jobs failed" in page(result) and "&lt;no luck&gt;" in page(result)
    assert result.verdict.model == "echo"


def test_a_model_with_no_forecast_is_named():
    blind = {"name": Echo, "label": "blind", "features": {"covariates": "none"}}
    result = run(
        shop().assign(sales=lambda table: table["date"].dt.day_of_week),
        {"model": [Echo, blind], "data.future": "price"},
    )
    assert "none from echo" in charts(result)["future"].caption


def test_a_forecast_that_is_held_up_is_not_drawn():
    result = run(shop(), {"data.future": "price"})
    assert "future" not in charts(result)
    assert "There is no forecast yet: echo leads this run, and needs price" in page(result)


def test_series_that_are_short_or_over_before_the_test():
    frame = shop((70, 3, 70))
    result = run(frame[(frame["item"] != "item2") | (frame["date"] < "2024-02-15")])
    slots, _ = content(result.folder / "report.html")
    assert [[each["view"] for each in slot] for slot in slots[1:4]] == [
        *[["item0", "item1"]] * 2,
        ["item0", "item1", "item2"],
    ]


def test_many_series_are_sampled_and_the_worst_is_among_them():
    frame = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (40, 300))).add_prefix("s")
    frame["s211"] *= 100
    settings = {"data": {"target": "all", "wide": True, "time": False}, "model": "naive"}
    text = page(run(frame, settings))
    assert "sample of 50 of the 300 series" in text and '<option value="s211">' in text


def test_a_long_series_is_thinned_and_keeps_its_spike():
    values = np.random.default_rng(0).uniform(1, 2, 60_000)
    values[12_345] = 99
    drawn = charts(run(single(values, frequency="min"), {"model": "naive"}))
    assert len(drawn["data"].traces[0].y) <= 10_000 and drawn["data"].traces[0].y.max() == 99
    assert "Thinned" in drawn["data"].caption and "last 10,000 of 12,000" in drawn["forecast"].caption


def test_extra_sections():
    result = run(shop())
    chart = Chart("Trials", [Trace("score", [1, 2], [0.25, np.nan], "points")])
    path = write_report(result, [Section("<Search>", "a & b", pd.DataFrame({"rate": [0.123456]}), [chart])])
    assert all(each in page(result) for each in ("&lt;Search&gt;", "a &amp; b", "0.1235"))
    slots, arrays = content(path)
    np.testing.assert_array_equal(arrays[slots[1][0]["data"][0]["y"]["numbers"]], [0.25, np.nan])


def test_a_fault_in_the_report_does_not_cost_the_run(monkeypatch, caplog):
    monkeypatch.setattr("crosscast.report.page.build_sections", lambda *_: 1 / 0)
    assert len(crosscast.load(run(shop()).folder).metrics) == 4
    assert "report.html could not be made" in caplog.text


def test_the_report_imports_nothing_slow(rich_run):
    script = (
        "import sys, crosscast, crosscast.report as report; report.write_report(crosscast.load(sys.argv[1]));"
        "print(*{'plotly', 'scipy', 'matplotlib', 'pyarrow.dataset', 'mlflow'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, rich_run.folder], text=True) == "\n"


@pytest.mark.torch
def test_a_network_shows_its_curves_and_its_fit_on_training_rows_only():
    result = run(shop(), {"model": "mlp", "training": {"epochs": 2, "refit": False}})
    drawn = charts(result)
    assert "not a test" in drawn["fit"].title and np.isfinite(trace(drawn["fit"], "mlp").y).all()
    assert trace(drawn["fit"], "mlp").x[-1] == drawn["data"].spans[0].start
    np.testing.assert_array_equal(trace(drawn["validation_mae"], "torch").y, result.history["validation_mae"])
    assert "Peak memory" in page(result)


@pytest.mark.torch
@pytest.mark.tensorflow
def test_frameworks_side_by_side():
    settings = {
        "model": "mlp",
        "training": {"epochs": 2, "refit": False},
        "seed": [0, 1],
        "executor": "local",
    }
    result = run(shop(), settings | {"backend": ["torch", "tensorflow"]})
    drawn = charts(result)
    assert [each.name for each in drawn["loss"].traces] == ["torch", "tensorflow"]
    assert len(trace(drawn["validation_mae"], "tensorflow").y) == 2
    rows = of(result.predictions, "mlp").query("backend == 'torch'")
    one, other = (rows.loc[rows["seed"] == seed, "forecast"].to_numpy() for seed in (0, 1))
    gaps = crosscast.report.training.agreement_section(result.study).table.iloc[0]
    assert float(gaps["Mean gap between seeds"]) == pytest.approx(np.abs(one - other).mean(), rel=1e-2)
    assert float(gaps["Mean gap"]) < 1e-2
