"""A leaderboard is fair: the same rows for all, hard baselines, and no setting that is silently ignored."""

import numpy as np
import pandas as pd
import pytest

from crosscast import UserError
from crosscast.models import SeriesModel
from crosscast.plugins import hookimpl
from crosscast.split import Fold, Holdout
from support import BASELINES, EXPERIMENTS, of, run, single

pytestmark = pytest.mark.usefixtures("here")


def walk(length, seed=0):
    return 200 + np.cumsum(np.random.default_rng(seed).normal(0, 1, length))


def ragged(values):
    """The first series run on after the others' tests."""
    tables = (
        single(each[: 400 if index < 2 else 360 - 5 * index]).assign(item=f"s{index}")
        for index, each in enumerate(values)
    )
    return pd.concat(tables)


BY_SERIES = {"split": {"by": "series", "test": 20, "validation": 20}, "window.horizon": 5}


def test_one_series_does_not_give_away_anothers_test():
    noise = np.random.default_rng(1).normal(0, 0.2, (6, 400))
    table, settings = (
        ragged(walk(400) + noise),
        BY_SERIES | {"model": {"name": "gradient_boosting", "trees": 40}},
    )
    result = run(table, settings)
    later = table["item"].isin(["s0", "s1"]) & (table["date"] > result.predictions["origin"].min())
    other = run(table.assign(sales=table["sales"].mask(later, 400 - table["sales"])), settings)
    tests = [each.predictions.query("series == 's5'")["forecast"].to_numpy() for each in (result, other)]
    assert len(tests[0])
    np.testing.assert_array_equal(*tests)
    assert any("move together" in note for note in result.manifest.notes)


def test_unrelated_series_are_each_learnt_up_to_their_own_test():
    result = run(ragged([walk(400, seed) for seed in range(6)]), BY_SERIES | {"model": "ridge"})
    assert not any("move together" in note for note in result.manifest.notes)


@pytest.mark.parametrize("catch_up", [True, False])
def test_a_model_and_an_ensemble_of_its_copies_score_the_same(catch_up):
    values = np.where(np.arange(300) < 210, 50, 50 + 20 * (np.arange(300) % 5)) + walk(300) / 10
    twins = {"name": "ensemble", "members": ["ridge", {"name": "ridge", "label": "twin"}]}
    scores = run(single(values), {"model": ["ridge", twins], "split.catch_up": catch_up}).metrics.set_index(
        "model"
    )
    assert scores.loc["ridge", "mae"] == pytest.approx(scores.loc["ensemble", "mae"])
    assert (scores.loc["ridge", "mae"] < 5) == catch_up


def test_each_season_is_a_baseline():
    hours = np.arange(24 * 7 * 5)
    values = 100 + 50 * np.sin(hours * np.pi / 12) * (hours // 24 % 7 < 5) + walk(len(hours)) / 100
    result = run(single(values, frequency="h"), {"model": "ridge", "window.horizon": 24})
    assert result.verdict.baseline == "seasonal_naive_168"
    weekly = of(result.predictions, "seasonal_naive_168")
    rows = (weekly["time"] - pd.Timestamp("2020-01-01")) // pd.Timedelta(hours=1)
    np.testing.assert_array_equal(weekly["forecast"], values[rows - 168])


def test_a_baseline_is_scored_as_its_name_says_but_issues_no_spike():
    values = walk(200)
    values[[170, -1]] *= 20
    values[180:190] = 0
    result = run(single(values), {"model": "naive"})
    np.testing.assert_array_equal(of(result.predictions, "naive")["forecast"], values[159:-1])
    assert of(result.forecast, "naive")["forecast"].item() == values[-2]


@pytest.mark.torch
def test_a_network_stays_near_the_last_value_of_a_random_walk():
    result = run(
        single(walk(600)), {"model": {"name": "lstm", "hidden": 8}, "window.horizon": 5, "seed": [0, 1]}
    )
    errors = result.leaderboard.set_index("model")["mae"]
    assert errors["lstm"] < 1.02 * errors["naive"]


@pytest.mark.torch
def test_a_network_is_not_held_to_last_years_level_by_a_short_validation():
    table = pd.read_csv(EXPERIMENTS / "data" / "airline.csv").set_axis(["date", "sales"], axis=1)
    result = run(table, {"model": "lstm", "window.horizon": 12, "split.test": 24, "training.refit": False})
    errors = result.leaderboard.set_index("model")["mae"]
    assert errors["lstm"] < 0.5 * errors["seasonal_naive"]


class Recent(Holdout):
    def folds(self, data, settings, horizon):
        (fold,) = super().folds(data, settings, horizon)
        return [Fold(fold.train_start + 150, *fold.bounds[1:])]


class RecentPlugin:
    @hookimpl
    def crosscast_splits(self):
        return {"recent": Recent}


def test_the_saved_model_learns_nothing_from_before_its_splits_first_row():
    values, settings = walk(300), {"model": "ridge", "split.method": "recent", "features.lags": "none"}
    other = np.append(walk(100, 1), values[100:])
    one, two = (
        of(run(single(each), settings, plugins=[RecentPlugin()]).forecast, "ridge")
        for each in (values, other)
    )
    pd.testing.assert_frame_equal(one, two)


class Size(SeriesModel):
    uses = ("static",)

    def predict(self, histories):
        return np.array([np.full((histories.horizon, 1), each.static["size"]) for each in histories])


class Scaled(Size):
    defaults = {"features": {"scale": "minmax"}}  # noqa: RUF012


def sized():
    return pd.concat(single(walk(60)).assign(item=name, size=size) for name, size in (("a", 190), ("b", 210)))


def test_a_series_model_is_given_its_static_covariates():
    assert list(of(run(sized(), {"model": Size, "data.static": "size"}).forecast, "size")["forecast"]) == [
        190,
        210,
    ]


@pytest.mark.parametrize("settings", [{"model": Size, "features.scale": "robust"}, {"model": Scaled}])
def test_scaling_that_would_be_ignored_is_refused(settings):
    with pytest.raises(UserError, match="no effect"):
        run(sized(), settings | {"data.static": "size"})


def test_a_models_default_scaling_is_honoured():
    from support import Echo

    class MinMax(Echo):
        defaults = {"features": {"scale": "minmax"}}  # noqa: RUF012

    assert run(sized(), {"model": MinMax}).predictor("min_max").recipe.features.scale == "minmax"


def test_a_large_test_gets_a_stride_that_is_stated(monkeypatch):
    monkeypatch.setattr("crosscast.evaluate.origins.MOST_TEST_VALUES", 1000)
    result = run(single(walk(1500), frequency="h"), {"model": "naive", "window.horizon": 24})
    assert result.experiment.window.stride == 11  # 7 would do, but would meet the same hours every week
    assert set(result.predictions["origin"].drop_duplicates().diff().dropna()) == {pd.Timedelta(hours=11)}
    assert any("11 steps apart" in note for note in result.manifest.notes)


def test_rows_far_apart_cost_no_more_than_their_number():
    bursts = [single(walk(100), start, "10ms").assign(item=start) for start in ("2019-01-01", "2021-01-01")]
    result = run(pd.concat(bursts), {"model": "ridge", "split.by": "series"})
    assert result.verdict.model == "ridge"
    assert set(result.forecast["time"].dt.year) == {2019, 2021}


@pytest.mark.parametrize("model", ["mlp", {"name": "auto", "pretrained": False}])
def test_copies_of_one_random_walk_are_no_more_evidence_than_it_is(model, backend_name):
    ratios = []
    for seed in range(3):
        noise = np.random.default_rng(seed).normal(0, 0.2, (6, 300))
        table = pd.concat(single(walk(300, seed) + each).assign(item=f"s{each[0]}") for each in noise)
        split = {"split": {"test": 100, "validation": 15}, "window.horizon": 5, "training.refit": False}
        scores = run(table, split | {"model": model, "backend": backend_name}).metrics.set_index("model")
        ratios.append(scores["mae"].drop(BASELINES, errors="ignore").item() / scores.loc["naive", "mae"])
    assert np.mean(ratios) < 1.05


def test_a_regular_swing_does_not_widen_an_interval():
    random = np.random.default_rng(0)
    swings = [1, 1, 1, 50, 50, 50]
    table = pd.concat(
        single(500 + swing * (np.arange(400) % 7) + random.normal(0, 3, 400)).assign(item=f"s{index}")
        for index, swing in enumerate(swings)
    )
    rows = of(run(table, {"model": "seasonal_naive", "quantiles": [0.1, 0.9]}).predictions, "seasonal_naive")
    inside = rows["actual"].between(rows["q0.1"], rows["q0.9"]).groupby(rows["series"]).mean()
    np.testing.assert_allclose(inside, 0.8, atol=0.13)


def test_catching_up_leaves_an_interval_as_wide_as_it_was_calibrated(backend_name):
    """On noise, which a large network learns by heart."""
    table, widths = single(np.random.default_rng(0).normal(100, 5, 300)), []
    model = {"name": "mlp", "training": {"epochs": 30, "patience": "none", "refit": False}}
    settings = {"model": model, "backend": backend_name, "quantiles": [0.1, 0.9], "window.horizon": 6}
    for catch_up in True, False:
        rows = of(run(table, settings | {"split.catch_up": catch_up}).predictions, "mlp")
        widths.append((rows["q0.9"] - rows["q0.1"]).mean())
    assert widths[0] == pytest.approx(widths[1], rel=0.05)
