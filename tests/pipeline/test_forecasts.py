"""Whole runs on small tables whose right result is known."""

import numpy as np
import pandas as pd
import pytest

from crosscast import UserError
from crosscast.forecast import Forecast
from support import BASELINES, Echo, of, run, shop, single

pytestmark = pytest.mark.usefixtures("here")


@pytest.mark.parametrize("by", ["time", "series"])
def test_every_row_matches_its_series_and_time(by):
    frame = pd.concat([single(np.arange(n) + 1000.0 * n).assign(item=f"of{n}") for n in (51, 100)])
    result = run(frame, {"window.horizon": 10, "split.test": 12, "split.folds": 2, "split.by": by})
    rows = result.predictions.merge(frame, left_on=["series", "time"], right_on=["item", "date"], how="left")
    assert (rows["actual"] == rows["sales"]).all()
    assert (rows["time"] - rows["origin"] == pd.to_timedelta(rows["step"], "D")).all()
    naive = of(rows, "naive")
    assert (naive["forecast"] == naive["actual"] - naive["step"]).all()
    assert set(result.metrics["n"]) == {60 if by == "series" else 30}
    origins = of(result.forecast).groupby("series")["origin"].max().astype(str).to_dict()
    assert origins == {"of100": "2020-04-09"} | ({"of51": "2020-02-20"} if by == "series" else {})


@pytest.mark.parametrize("lookback", [1, 40])
def test_the_lookback_does_not_change_what_is_scored(lookback):
    result = run(single(np.arange(100.0)), {"split.test": 24, "window.lookback": lookback})
    assert set(result.metrics["n"]) == {24}


def test_metrics_are_those_of_the_predictions():
    result = run(shop(), {"window.horizon": 3, "seed": [0, 1]})
    errors = result.predictions.eval("mae = abs(forecast - actual)")
    for table, keys in (
        (result.metrics, []),
        (result.metrics_by_series, ["series"]),
        (result.metrics_by_step, ["step"]),
    ):
        expected = errors.groupby(["model", "seed", *keys], sort=False)["mae"].agg(["mean", "size"])
        np.testing.assert_allclose(table[["mae", "n"]], expected)
    assert result.metrics["model"].tolist() == ["echo", "echo", *BASELINES]


def test_seasonal_naive_repeats_the_last_week_and_steps_over_gaps():
    values = np.arange(60.0)
    values[54] = np.nan
    forecast = of(run(single(values), {"window.horizon": 9}).forecast, "seasonal_naive")["forecast"]
    assert forecast.tolist() == [53, 47, 55, 56, 57, 58, 59, 53, 47]


@pytest.mark.parametrize("scope", ["global", "per_series"])
def test_a_series_shorter_than_the_lookback_is_forecast(scope):
    result = run(shop((50, 50, 3)), {"window.lookback": 8, "training.scope": scope})
    assert of(result.forecast)["series"].tolist() == ["item0", "item1", "item2"]
    assert np.isfinite(result.forecast["forecast"]).all()
    assert any('"item2"' in note for note in result.manifest.notes)


def test_missing_targets_are_not_scored():
    values = np.arange(100.0)
    values[[10, 85, 86]] = np.nan
    result = run(single(values), {"split.test": 20})
    assert set(result.metrics["n"]) == {18}
    assert of(result.metrics, "naive")["mae"][0] == pytest.approx(20 / 18)


def test_a_category_that_first_appears_in_the_test():
    frame = shop()
    frame.loc[frame["date"] > "2024-03-25", "sky"] = "hail"
    result = run(frame, {"data.future": "sky"})
    assert result.predictor("echo").recipe.features.inputs[0].vocabulary == ("rain", "sun")
    assert of(result.metrics)["n"][0] == 42


@pytest.mark.parametrize("model", [Echo, pytest.param("lstm", marks=pytest.mark.torch)])
@pytest.mark.parametrize(("point", "scaled"), [("median", "mase"), ("mean", "rmsse")])
def test_spikes_and_constants(model, point, scaled):
    spike = np.where(np.arange(81) == 30, 500.0, 0)
    series = {"spike": spike, "constant": np.full(81, 7.0), "normal": 9 + np.sin(np.arange(81))}
    frame = pd.concat([single(values).assign(item=name) for name, values in series.items()])
    result = run(frame, {"model": model, "training.epochs": 2, "point": point})
    assert np.isfinite(result.metrics[["mae", "rmse", scaled]]).all(axis=None)
    assert np.isfinite(result.history[["train_loss", "validation_loss"]].to_numpy(float)).all()
    assert set(result.metrics_by_series.query(f"{scaled}.isna()")["series"]) == {"constant"}
    assert any(note.startswith(f"{scaled} leaves out 16 of 48") for note in result.manifest.notes)


def test_several_targets_are_forecast_jointly():
    result = run(shop(), {"data.target": ["sales", "visits"], "window.horizon": 2})
    rows = of(result.predictions).merge(
        shop().melt(["date", "item"], ["sales", "visits"]),
        left_on=["time", "series", "target"],
        right_on=["date", "item", "variable"],
    )
    assert len(rows) == 3 * 13 * 2 * 2
    assert (rows["actual"] == rows["value"]).all()


@pytest.mark.parametrize(("first", "negative"), [(1.0, False), (-1.0, True)])
def test_only_a_target_that_was_negative_is_forecast_negative(first, negative):
    values = np.r_[first, np.arange(199.0, -1, -1)]
    settings = {"window.horizon": 5, "features.transform": "none", "features.center": "last"}
    assert (of(run(single(values), settings).forecast)["forecast"] < 0).any() == negative


@pytest.mark.parametrize("strategy", ["direct", "recursive"])
def test_intervals_hold_and_never_cross(strategy):
    frame = single(500 + np.random.default_rng(0).normal(size=3000).cumsum())
    settings = {"window.horizon": 3, "training.strategy": strategy}
    result = run(frame, settings | {"quantiles": [0.9, 0.1]})
    # Errors against the year before change so slowly that the validation rows hold only one or two of them.
    assert result.metrics.query("model != 'seasonal_naive_364'")["coverage"].between(73, 87).all()
    for table in (result.predictions, result.forecast):
        assert table.eval("`q0.1` <= `q0.5` <= `q0.9` and `q0.5` == forecast").all()
    assert result.predictions["forecast"].equals(run(frame, settings).predictions["forecast"])


def test_without_a_test_there_is_a_forecast_and_no_score():
    result = run(shop(), {"split.test": 0})
    assert set(result.metrics["n"]) == {0}
    assert (len(result.predictions), len(of(result.forecast))) == (0, 3)


def test_holidays_are_an_input():
    frame = single(np.full(1100, 100.0) + np.random.default_rng(0).normal(size=1100))
    frame.loc[
        frame["date"].dt.strftime("%m-%d").isin(["01-01", "05-01", "05-17", "12-25", "12-26"]), "sales"
    ] = 50
    errors = [
        of(run(frame, {"features.holidays": place, "features.lags": "none"}).metrics)["rmse"][0]
        for place in ("none", "NO")
    ]
    assert errors[1] < 0.9 * errors[0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            {"data.past": "visits", "training.strategy": "recursive", "window.horizon": 2},
            "past covariate visits",
        ),
        ({"window.lookback": 10**9}, "too little data"),
        ({"window.horizon": 10**9}, "too little data"),
        ({"window.horizon": 30, "split.test": 0.2}, "no window of horizon 30"),
        ({"quantiles": 0.9, "split.validation": 0}, "calibrated on validation rows"),
        ({"metrics": "pinball"}, "needs `quantiles`"),
        ({"features.covariates": "price"}, "is not in data.past"),
        ({"features.holidays": "XX"}, "no holidays are known"),
        ({"model": [Echo, Echo]}, "two models are called"),
        ({"model": {"name": "lstm", "hiden": 3}}, 'Did you mean "hidden"'),
        ({"model": {"name": "lstm", "hidden": 10**7}}, "parameters need at least"),
        ({"model": {"name": "lstm", "layers": 10**9}}, "at most 1,000"),
        ({"model": "lstm", "training.patience": 3, "split.validation": 0}, "needs validation rows"),
        ({"model": "lstm", "training.preset": "plain"}, "state `epochs` or `steps`"),
    ],
)
def test_what_cannot_work_is_refused_before_any_folder_is_made(here, settings, message):
    with pytest.raises(UserError, match=message):
        run(shop(), settings, out=here / "out")
    assert not (here / "out").exists()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": {"name": "lstm", "lookback": 200}, "training.batch_size": "full"}, "a batch of"),
        ({"model": "naive", "window.horizon": 2000, "window.stride": 1}, "Raise window.stride"),
    ],
)
def test_what_cannot_fit_in_memory_is_refused(monkeypatch, settings, message):
    import psutil

    memory = psutil.virtual_memory()._replace(total=50_000_000)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    with pytest.raises(UserError, match=message):
        run(single(np.arange(20_000.0), frequency="h"), settings)


def test_a_lookback_that_a_model_has_no_use_for_is_noted(caplog):
    run(shop(), {"model": ["naive", Echo], "window.lookback": 5, "model.echo.lookback": 3})
    assert "lookback" not in caplog.text
    run(shop(), {"model": {"name": "naive", "lookback": 3}})
    assert "naive chooses how far back to read" in caplog.text


def test_sample_paths_give_the_point_and_the_quantiles():
    paths = np.array([0.0, 1, 2, 3, 14]).reshape(1, 1, 1, 5)
    mean, median = (
        Forecast.from_samples(np.array([7]), paths, each, (0.25, 0.5)) for each in ("mean", "median")
    )
    assert (mean.mean.item(), mean.median.item(), median.point.item()) == (4, 2, 2)
    assert mean.quantile(0.25).item() == 1
    np.testing.assert_array_equal(mean.map(lambda values: 2 * values).samples, 2 * paths)
