"""Losses, distributions and weights through whole runs, on simulated data whose law is known."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import crosscast
from crosscast import UserError
from crosscast.losses import Loss
from crosscast.models.losses import likelihood_for
from support import dataset, of, run, shop, single

QUICK = {"model": "dlinear", "training.steps": 300, "training.refit": False}


class Dollars(Loss):
    """Right only if it is given original units: it aims 10 above the actual value."""

    def __call__(self, ops, forecast, actual, scale):
        return ops.abs(forecast - actual - 10.0) / scale


class Averaged(Loss):
    def __call__(self, ops, forecast, actual, scale):
        return ops.mean(ops.abs(forecast - actual))


def panel(draw, series=8, days=250):
    random = np.random.default_rng(1)
    return pd.concat(single(draw(random, days)).assign(item=f"item{index}") for index in range(series))


def counts():
    return panel(lambda random, days: random.negative_binomial(2, 0.4, days))


@pytest.mark.torch
@pytest.mark.parametrize("features", [{}, {"transform": "log1p"}, {"preset": "plain"}, {"center": "mean"}])
def test_a_loss_sees_original_units_and_is_not_needed_to_predict(here, features):
    frame = panel(lambda random, days: random.normal(100, 3, days))
    settings = QUICK | {"training.loss": "dollars", "features": features, "training.learning_rate": 0.02}
    result = run(frame, settings, plugins=[Dollars])
    assert crosscast.load(result.folder).predict(model="dlinear")["forecast"].mean() == pytest.approx(
        110, abs=1.5
    )


@pytest.mark.torch
@pytest.mark.parametrize(
    ("loss", "law"),
    [
        ("poisson", stats.poisson(3)),
        ("negative_binomial", stats.nbinom(2, 0.4)),
        ("student_t", stats.t(4, 50, 3)),
    ],
)
def test_a_distribution_is_learnt(here, loss, law):
    frame = panel(lambda random, days: law.rvs(days, random_state=random))
    settings = {
        "training.loss": loss,
        "features.center": "none",
        "point": "mean",
        "training.learning_rate": 0.02,
    }
    table = run(frame, QUICK | settings).predict(model="dlinear", paths=1000)
    paths = table.filter(like="path_").to_numpy()
    assert table["forecast"].mean() == pytest.approx(law.mean(), abs=0.15 * law.std())
    np.testing.assert_allclose(np.quantile(paths, [0.1, 0.5, 0.9]), law.ppf([0.1, 0.5, 0.9]), atol=1)
    assert loss == "student_t" or (paths % 1 == 0).all()


@pytest.mark.torch
@pytest.mark.parametrize("strategy", ["direct", "recursive"])
def test_the_paths_of_a_random_walk_are_random_walks(here, strategy):
    frame = panel(lambda random, days: 500 + random.normal(0, 2, days).cumsum())
    settings = {"training.loss": "student_t", "window.horizon": 6, "training.strategy": strategy}
    result = run(frame, QUICK | settings | {"window.stride": 20, "training.learning_rate": 0.01})
    table = result.predict(model="dlinear", paths=300)
    paths = table.filter(like="path_").to_numpy().reshape(8, 6, -1)
    assert np.diff(paths, axis=1).std(axis=2).mean() == pytest.approx(2, rel=0.3)
    assert paths[:, -1].std(axis=1).mean() == pytest.approx(2 * 6**0.5, rel=0.3)
    assert abs(np.corrcoef(paths[0, -1], paths[1, -1])[0, 1]) < 0.3
    np.testing.assert_allclose(table["forecast"], of(result.forecast, "dlinear")["forecast"], rtol=1e-5)
    alone = result.predict(model="dlinear", paths=300, series="item3").filter(like="path_")
    np.testing.assert_allclose(alone, paths[3], rtol=1e-9)


@pytest.mark.torch
@pytest.mark.parametrize("loss", ["tweedie", "student_t"])
def test_a_distribution_of_amounts_has_no_unit(here, loss):
    frame = panel(lambda random, days: random.gamma(2, 3, days) * (random.random(days) < 0.5), 3, 120)
    settings = QUICK | {"training.loss": loss, "quantiles": [0.9], "training.steps": 30}
    one, other = (run(frame.assign(sales=frame["sales"] * unit), settings).forecast for unit in (1, 1e-4))
    np.testing.assert_allclose(other[["forecast", "q0.9"]] * 1e4, one[["forecast", "q0.9"]], 1e-3, 1e-3)


@pytest.mark.torch
@pytest.mark.parametrize("more", [{"seed": [0, 1, 2], "executor": "local"}, {"training.scope": "per_series"}])
def test_replicas_keep_their_own_distributions(here, more):
    settings = QUICK | {"training.loss": "negative_binomial", "training.steps": 20, "metrics": ["crps"]}
    result = run(counts(), settings | more)
    saved, again = of(result.forecast, "dlinear").query("seed == 0"), result.predict(model="dlinear", paths=2)
    np.testing.assert_allclose(again.filter(like="q0."), saved.filter(like="q0."), atol=1e-6)
    assert again.filter(like="q0.").shape[1] == 9


@pytest.mark.torch
@pytest.mark.tensorflow
def test_the_frameworks_train_each_loss_alike(here):
    names = ["poisson", "negative_binomial", "tweedie", "student_t", "dollars"]
    models = [{"name": "dlinear", "label": name, "training": {"loss": name}} for name in names]
    settings = {
        "model": models,
        "backend": ["torch", "tensorflow"],
        "executor": "local",
        "training.steps": 40,
    }
    result = run(counts(), settings | {"point": "mean", "training.refit": False}, plugins=[Dollars])
    one, other = (result.forecast.query(f"backend == '{each}'") for each in ("torch", "tensorflow"))
    assert set(one["model"]) == set(names)
    np.testing.assert_allclose(one["forecast"], other["forecast"], rtol=1e-3)


@pytest.mark.torch
def test_rows_and_steps_count_by_their_weights(here):
    random = np.random.default_rng(0)
    frame = single(random.normal(100, 1, 600)).assign(counts=np.where(random.random(600) < 0.5, 1e-9, 0))
    frame.loc[frame["counts"] == 0, "sales"] = 40  # sold out
    settings = QUICK | {"data.past": "counts", "training.loss": "mse", "training.learning_rate": 0.02}
    settings |= {"features.center": "none", "features.outliers": "none"}
    plain, weighted = (
        of(run(frame, settings | more).predictions, "dlinear")["forecast"].mean()
        for more in ({}, {"training.row_weights": "Counts"})
    )
    assert (plain, weighted) == pytest.approx((70, 100), abs=4)

    settings = QUICK | {"window.horizon": 2, "training.step_weights": [1, 0], "training.steps": 20}
    result = run(shop(), settings).predictor("dlinear").model
    longer = run(shop(), settings | {"training.steps": 40}).predictor("dlinear").model
    before, after = (
        next(iter(each.parts.values())).arrays["weights/0/trend.linear.weight"] for each in (result, longer)
    )
    assert not np.allclose(before[0], after[0]) and np.allclose(before[1], after[1])


@pytest.mark.torch
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"training.loss": "poison"}, 'no loss "poison". Did you mean "poisson"'),
        ({"training.loss": "Poisson"}, 'poisson is for whole numbers from 0 up, but "sales" is'),
        ({"training.loss": {"name": "tweedie", "power": 3}}, "power must be from 1.1 to 1.9"),
        ({"training.loss": {"name": "tweedie", "powr": 1.2}}, 'Did you mean "power"'),
        ({"training.loss": {"name": "mse", "power": 1.2}}, "mse has no options"),
        (
            {"training.loss": "averaged"},
            r"test_training.py:\d+: it returned \[\], but must return \[batch, horizon",
        ),
        ({"training.row_weights": "price"}, 'list "price" in data.past'),
        ({"training.row_weights": "sky", "data.past": "sky"}, "must hold a number from 0 up"),
        ({"training.step_weights": [1, 2]}, "one weight for each of the 1 steps"),
    ],
)
def test_what_cannot_work_is_refused(here, settings, message):
    with pytest.raises(UserError, match=message):
        run(shop(), QUICK | settings, plugins=[Averaged])


@pytest.mark.parametrize(
    ("values", "point", "name"),
    [
        ([3, 0, 1], "median", "negative_binomial"),
        ([3, 0, 1.5], "median", "tweedie"),
        ([3, 2, 1.5], "mean", "tweedie"),
        ([3, 2, 1], "median", "student_t"),
        ([3, 0, -1], "mean", "student_t"),
    ],
)
def test_likelihood_follows_the_target(values, point, name):
    assert likelihood_for(dataset([*values, np.nan]), point) == name


def test_a_model_that_is_no_network_says_what_it_leaves_out(here):
    result = run(counts(), {"model": "ridge", "training.loss": "poisson", "training.step_weights": [1]})
    assert "ridge is no network, and runs without training.step_weights, loss." in result.manifest.notes
    with pytest.raises(UserError, match='no loss "hubert"'):
        run(counts(), {"model": "ridge", "training.loss": "hubert"})
    with pytest.raises(UserError, match="ridge has no distribution"):
        result.predict(model="ridge", paths=5)


@pytest.mark.torch
def test_zeros_before_a_launch_do_not_teach_that_a_dead_product_will_sell(here, monkeypatch):
    random, days = np.random.default_rng(0), np.arange(120)
    lives = [(start, 120) for start in random.integers(20, 50, 30)] + [(0, 15)] * 10
    frame = pd.concat(
        single(random.poisson(0.8, 120) * ((start <= days) & (days < stop))).assign(item=f"{stop}-{index}")
        for index, (start, stop) in enumerate(lives)
    )
    settings = {"model": "mlp", "training.loss": "poisson", "window.horizon": 7, "point": "mean"}

    def dead():
        table = of(run(frame, QUICK | settings).forecast, "mlp")
        return table["forecast"][table["series"].str.startswith("15")].mean()

    found = dead()
    monkeypatch.setattr("crosscast.windows.training.BEFORE_FIRST_SALE", 1)
    assert found < 0.7 * dead()


@pytest.mark.torch
@pytest.mark.parametrize("more", [{}, {"training.loss": "huber", "point": "mean"}])
def test_no_later_step_undoes_the_row_weights(here, more):
    random = np.random.default_rng(0)
    stocked = 1 * (random.random(600) < 0.6)
    frame = single(random.poisson(20, 600) * stocked).assign(stocked=stocked)
    settings = {"model": "mlp", "data.past": "stocked", "training.row_weights": "stocked", "quantiles": [0.1]}
    table = of(run(frame, settings | more).predictions, "mlp")
    assert table["forecast"].mean() == pytest.approx(20, abs=2) and table["q0.1"].mean() > 10


@pytest.mark.torch
def test_a_loss_that_leans_keeps_honest_quantiles_and_out_of_ensembles(here):
    frame = panel(lambda random, days: random.normal(100, 3, days))
    settings = {"training.loss": "dollars", "quantiles": [0.25, 0.75], "training.learning_rate": 0.02}
    table = of(run(frame, QUICK | settings, plugins=[Dollars]).predictions, "dlinear")
    found = table[["q0.25", "q0.5", "q0.75", "forecast"]].mean()
    assert found.tolist() == pytest.approx([98, 100, 102, 110], abs=2.5)
    for loss, message in ("dollars", "would undo the loss"), ("dolars", "no loss"):
        with pytest.raises(UserError, match=message):
            run(frame, {"model": "auto", "training.loss": loss}, plugins=[Dollars])


@pytest.mark.torch
def test_a_late_return_is_passed_over_and_a_workbook_has_the_paths(here):
    frame = counts()
    frame.iloc[-3, 1] = -2
    settings = {"training.loss": {"name": "likelihood"}, "training.steps": 5, "training.refit": True}
    table = run(frame, QUICK | settings).predict(model="dlinear", paths=3, out="paths.xlsx")
    sheet = pd.read_excel("paths.xlsx", "Paths", engine="calamine").filter(like="path_")
    np.testing.assert_allclose(sheet, table.filter(like="path_"))


@pytest.mark.torch
@pytest.mark.parametrize("loss", ["poisson", "negative_binomial", "tweedie", "student_t"])
def test_a_series_that_is_stuck_at_a_new_level_stays_there(here, loss):
    values = np.concatenate([np.random.default_rng(0).poisson(20, 200), np.full(30, 60)])
    result = run(single(values), QUICK | {"training.loss": loss, "training.steps": 5, "quantiles": [0.9]})
    assert of(result.forecast, "dlinear")["forecast"].item() == pytest.approx(60, abs=1)
