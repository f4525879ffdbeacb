"""What holds for every kind of model, on seeded, simulated panels: smooth, sparse, launched and with gaps."""

import numpy as np
import pandas as pd
import pytest

import crosscast

HORIZON, DAYS, TEST = 3, 110, 12
KEYS = ["model", "series", "origin", "time"]
VALUES = ["forecast", "q0.1", "q0.9"]
PER_SERIES = {"scope": "per_series"}
KINDS = {
    "plain": [
        "ridge",
        {"name": "ridge", "label": "local", "training": PER_SERIES | {"strategy": "recursive"}},
        {"name": "gradient_boosting", "trees": 15, "learning_rate": 0.3},
        {"name": "lightgbm", "trees": 15},
        {"name": "ensemble", "members": ["ridge", "seasonal_naive", "recent_mean"]},
    ],
    "torch": [
        {"name": "lstm", "hidden": 8, "training": {"patience": 1}},
        {"name": "dlinear", "training": PER_SERIES | {"epochs": 3}},
        {"name": "graph_wavenet", "hidden": 8, "training": {"epochs": 12}},
        {"name": "dlinear", "label": "tweedie", "training": {"loss": "tweedie", "epochs": 3}},
    ],
    "extras": [
        {"name": "ets", "damped": True},
        "theta",
        {"name": "chronos", "checkpoint": "amazon/chronos-bolt-tiny"},
    ],
}


def panel(seed):
    random, days = np.random.default_rng(seed), np.arange(DAYS)
    week = random.uniform(0.7, 1.3, 7)[days % 7]
    price = random.uniform(1, 2, DAYS)
    series = {
        f"smooth{index}": 10 ** random.uniform(1, 3) * week * (2 - 0.4 * price + random.normal(0, 0.05, DAYS))
        for index in range(4)
    }
    series["sparse"] = (random.random(DAYS) < 0.3) * (1.0 + random.poisson(2, DAYS))
    series["launched"] = np.where(days < random.integers(30, 80), 0, 50 * week + random.normal(0, 2, DAYS))
    series["gappy"] = np.where(random.random(DAYS) < 0.1, np.nan, 20 * week + random.normal(0, 1, DAYS))
    series["gappy"][[0, -1]] = 20
    dates = pd.date_range("2024-01-01", periods=DAYS + HORIZON)
    planned = np.append(price, [1.5] * HORIZON)
    tables = (
        pd.DataFrame(
            {"date": dates, "item": name, "y": np.append(values, [np.nan] * HORIZON), "price": planned}
        )
        for name, values in series.items()
    )
    table = pd.concat(tables, ignore_index=True)
    return table.assign(size=table["item"].str.len())


class Trial:
    def __init__(self, kind, point, seed, folders):
        self.models, self.point, self.folders, self.table = KINDS[kind], point, folders, panel(seed)
        self.first = self.run(self.table)
        self.labels = list(self.first.metrics["model"])

    def run(self, table):
        experiment = {
            "data": {"time": "date", "series": "item", "target": "y", "future": "price", "static": "size"},
            "window": {"horizon": HORIZON},
            "split": {"test": TEST},
            "point": self.point,
            "quantiles": [0.1, 0.9],
            "model": self.models,
            "executor": "inline",
        }
        return crosscast.run(experiment, table, out=self.folders.mktemp("run"), report=False)


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(("plain", "median", 0), id="plain-median"),
        pytest.param(("plain", "mean", 1), id="plain-mean"),
        pytest.param(("torch", "median", 2), id="networks-median", marks=pytest.mark.torch),
        pytest.param(("torch", "mean", 3), id="networks-mean", marks=pytest.mark.torch),
        pytest.param(("extras", "mean", 4), id="statistical", marks=pytest.mark.extras),
    ],
)
def trial(request, tmp_path_factory):
    return Trial(*request.param, tmp_path_factory)


def forecasts(run):
    return pd.concat([run.predictions, run.forecast]).set_index(KEYS)[VALUES].sort_index()


def assert_alike(one, other, tolerance):
    """Relative to each series' size, so that a small series is not let off."""
    assert one.index.equals(other.index)
    size = one.abs().groupby("series").transform("max")
    gaps = ((one - other).abs() / size).groupby("model").max().max(axis=1)
    assert gaps.max() <= tolerance, gaps


@pytest.mark.parametrize("unit", [2.0**-14, 2.0**30])
def test_the_unit_changes_nothing(trial, unit):
    # A power of two leaves every rounding as it was, so that no early stop or split can tip the other way.
    scaled = trial.run(trial.table.assign(y=trial.table["y"] * unit))
    assert_alike(forecasts(trial.first), forecasts(scaled) / unit, 1e-4)


def test_the_order_of_rows_and_series_changes_nothing(trial):
    assert_alike(forecasts(trial.first), forecasts(trial.run(trial.table.sample(frac=1, random_state=0))), 0)


def test_the_number_of_cores_changes_nothing(trial, monkeypatch):
    monkeypatch.setattr("crosscast.evaluate.backtest.cores", lambda: 5)
    assert_alike(forecasts(trial.first), forecasts(trial.run(trial.table)), 1e-4)


def test_nothing_after_the_origin_matters(trial):
    origin = trial.first.predictions["origin"].min() + pd.Timedelta(days=2)
    later = trial.table["date"] > origin
    changed = trial.run(trial.table.assign(y=trial.table["y"].mask(later, trial.table["y"] * 50 + 7)))
    before, after = (forecasts(each).query(f"origin <= '{origin}'") for each in (trial.first, changed))
    assert len(before)
    assert_alike(before, after, 1e-5)


@pytest.mark.parametrize("wild", ["heavy tails", "jump"])
def test_one_wild_series_does_not_spoil_the_others(trial, wild):
    random, days = np.random.default_rng(0), np.arange(DAYS)
    values = np.exp(random.normal(0, 5, DAYS)) if wild == "heavy tails" else np.where(days < 88, 1e-3, 1e6)
    values = np.append(values * random.uniform(0.9, 1.1, DAYS), [np.nan] * HORIZON)
    added = trial.table.query("item == 'sparse'").assign(item="wild", y=values)
    spoilt = trial.run(pd.concat([trial.table, added]))

    def pinball(run):
        table = run.metrics_by_series.query("series.str.startswith('smooth')")
        return table.set_index(["model", "series"])["pinball"]

    ratios = (pinball(spoilt) / pinball(trial.first)).groupby("model").mean()
    assert ratios.max() < 1.35, ratios


def test_new_rows_give_what_the_joined_history_gives(trial):
    last = trial.table.groupby("item").tail(2 * HORIZON)
    new = last.assign(date=last["date"] + pd.Timedelta(days=HORIZON))
    joined = pd.concat([trial.table.dropna(subset="y"), new])
    for label in trial.labels:
        apart, whole = (trial.first.predict(each, model=label) for each in (new, joined))
        assert apart["time"].min() > new.dropna()["date"].min()
        pd.testing.assert_frame_equal(apart, whole)


def test_predict_gives_the_runs_own_forecast(trial):
    again = pd.concat(trial.first.predict(model=label) for label in trial.labels)
    assert_alike(*(each.set_index(KEYS)[VALUES].sort_index() for each in (trial.first.forecast, again)), 1e-4)


def test_quantiles_stay_within_reach_of_what_the_series_has_done(trial):
    table = forecasts(trial.first)
    highest = table.index.get_level_values("series").map(trial.table.groupby("item")["y"].max())
    assert (table["q0.1"] >= 0).all()
    assert (table["q0.1"] <= table["q0.9"]).all()
    assert (table["q0.9"] <= 3 * highest).all()


def test_no_forecast_is_dated_before_the_data_ends(trial):
    table = trial.first.forecast
    assert table["time"].min() > trial.table.dropna()["date"].max()
    assert (table.groupby("model").size() == HORIZON * trial.table["item"].nunique()).all()
    assert set(table["point"]) == {trial.point}
