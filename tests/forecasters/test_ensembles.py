from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crosscast import JobError, UserError
from crosscast.metrics import builtin
from crosscast.metrics.metric import Scored
from crosscast.forecast.scoring import Targets
from crosscast.models import Runtime, SeriesModel
from crosscast.windows.origins import scored_origins
from crosscast_models import auto
from crosscast_models.weighting import Judge, choose_weights
from forecasters.rig import HORIZON, Rig, shops
from support import Echo

PAIR = {"name": "ensemble", "members": ["ridge", "seasonal_naive"]}


def weights_for(errors, metric=builtin.mae):
    """`errors` is [members, origins]."""
    actual = np.random.default_rng(9).normal(50, 10, (errors.shape[1], 1, 1))
    scored = Scored(actual, actual, actual[..., None], (), np.ones_like(actual), np.ones_like(actual))
    return choose_weights(actual + errors[..., None, None], Judge(scored, metric, np.zeros(len(actual), int)))


@pytest.mark.parametrize("metric", [builtin.mae, builtin.rmse, builtin.r2])
def test_many_validation_rows_give_the_inverse_variance_weights(metric):
    errors = np.random.default_rng(0).normal(size=(3, 4000)) * [[1], [3**0.5], [20]]
    np.testing.assert_allclose(weights_for(errors, metric), [0.75, 0.25, 0], atol=0.04)


def test_few_validation_rows_do_not_crown_a_lucky_member():
    # Five equally good members: equal weights leave a variance of 0.2, and the best single one 1.
    random = np.random.default_rng(0)
    assert np.mean([np.sum(weights_for(random.normal(size=(5, 10))) ** 2) for _ in range(8)]) < 0.33


def test_a_far_worse_member_is_not_used_to_cancel_a_bias():
    noise = np.random.default_rng(0).normal(size=20)
    assert weights_for(np.array([noise + 1, np.full(20, -6)])).tolist() == [1, 0]


@pytest.mark.parametrize("name", ["mae", "rmse", "mase", "smape", "wape", "r2"])
def test_members_are_judged_by_the_very_score_that_a_run_reports(name):
    rig, metric = Rig("naive", shops().drop(index=[112, *range(233, 240)])), getattr(builtin, name)
    targets, forecast = Targets(rig.data, rig.fold, rig.origins, HORIZON), rig.forecast(rig.fit())
    judge = Judge(targets.scored(forecast, ()), metric, rig.data.series_of(rig.origins))
    score = targets.score(forecast, (), {name: metric})[name].overall
    assert judge.loss(forecast[..., 0]) == pytest.approx(-score if name == "r2" else score)


@settings(max_examples=10)
@given(st.integers(1, 4), st.integers(1, 40), st.sampled_from([0.0, 1.0]), st.integers(0, 99))
def test_weights_are_shares(members, origins, noise, seed):
    weights = weights_for(noise * np.random.default_rng(seed).normal(size=(members, origins)))
    assert (weights >= 0).all() and weights.sum() == pytest.approx(1)


def test_the_forecast_is_the_weighted_mean_of_the_members_run_alone():
    rig = Rig(PAIR)
    model, alone = rig.fit(), {name: Rig(name) for name in PAIR["members"]}
    expected = sum(weight * rig.forecast(alone[name].fit()) for name, weight in model.weights.items())
    assert len(model.weights) == 2
    np.testing.assert_allclose(rig.forecast(model), expected)


def test_test_rows_change_neither_the_weights_nor_the_first_test_forecast():
    table = shops("a")
    changed = table.assign(sales=table["sales"].where(table.index < 108, 1e6))
    first, second = (Rig(PAIR, each).job()[0] for each in (table, changed))
    assert first.facts["notes"] == second.facts["notes"]
    np.testing.assert_array_equal(first.arrays["forecast/test"][0], second.arrays["forecast/test"][0])


def test_members_catch_up_only_after_the_forecasts_that_calibrate_quantiles():
    caught, behind = Rig(PAIR), Rig(PAIR | {"catch_up": False})
    validation = scored_origins(caught.data, caught.fold.validation, HORIZON)
    first, second = (each.job(validation=validation)[0].arrays for each in (caught, behind))
    np.testing.assert_array_equal(first["forecast/validation"], second["forecast/validation"])
    assert not np.allclose(first["forecast/test"], second["forecast/test"])


def test_without_validation_rows_the_weights_are_equal():
    model = Rig(PAIR, split={"test": 12, "validation": 0}).fit()
    assert model.weights == {"ridge": 0.5, "seasonal_naive": 0.5}
    assert "no validation rows" in model.notes[0]


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ([], "at least one"),
        (["ridge", "ridge"], "two members are called"),
        (["rigde"], 'Did you mean "ridge"'),
    ],
)
def test_wrong_members_are_refused(members, message):
    with pytest.raises(UserError, match=message):
        Rig({"name": "ensemble", "members": members})


@pytest.mark.torch
def test_a_network_keeps_its_epochs_through_both_refits_and_lends_its_quantiles():
    network = {"name": "mlp", "training": {"epochs": 6, "patience": 1, "learning_rate": 0.03}}
    rig = Rig({"name": "ensemble", "members": [network]}, quantiles=[0.1, 0.9])
    model = rig.fit()
    best = model.models["mlp"].courses[""].best_epoch
    for _ in range(2):
        model.refit(rig.data, rig.fold.everything(rig.data), Runtime())
        assert len(model.models["mlp"].curves()["epochs"]) == best
    assert np.diff(rig.forecast(rig.reloaded(model))).mean() > 0


class Broken(SeriesModel):
    def predict(self, histories):
        raise RuntimeError("no forecast today")


class Fragile(SeriesModel):
    """Sound on the validation rows, and NaN from origins late in the test part."""

    def predict(self, histories):
        late = np.array([len(each.values) > 112 for each in histories])
        return np.where(late[:, None, None], np.nan, histories.latest(7))


@pytest.fixture
def small_pool(monkeypatch):
    monkeypatch.setattr(auto, "POOL", ("naive", "broken", "fragile", "ridge", "absent"))
    return [Broken, Fragile]


def test_auto_leaves_out_what_fails_and_gives_the_same_result_again(small_pool):
    rig = Rig("auto", plugins=small_pool)
    model = rig.fit()
    forecast = rig.forecast(model)
    assert np.isfinite(forecast).all() and "fragile" in model.weights
    assert "auto left out broken, because it failed: no forecast today." in model.notes
    assert "auto left out fragile where its forecast is not finite." in model.notes
    np.testing.assert_array_equal(rig.forecast(rig.fit()), forecast)


def test_an_ensemble_fails_with_a_member_that_was_asked_for():
    rig = Rig({"name": "ensemble", "members": ["fragile", "ridge"]}, plugins=[Fragile])
    with pytest.raises(JobError, match="not finite"):
        rig.forecast(rig.fit())


def test_auto_out_of_time_still_has_the_baselines(small_pool):
    model = Rig({"name": "auto", "minutes": 1e-9}, plugins=small_pool).fit()
    assert model.weights == {"naive": 1}
    assert any("left out ridge, because time ran out" in note for note in model.notes)


def test_a_member_that_cannot_finish_leaves_its_time_to_those_after_it(monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)

    class Slow(Echo):
        local = True

        def learn(self, data, fold, tables, training_sets, runtime):
            for series in range(1000):
                clock.now += 1
                runtime.report((series + 1) / 1000)

    monkeypatch.setattr(auto, "time", clock)
    monkeypatch.setattr(auto, "POOL", ("naive", "slow", "ridge"))
    model = Rig("auto", plugins=[Slow]).fit()
    assert "ridge" in model.weights and "left out slow" in model.notes[0] and clock.now < 30


def test_auto_forecasts_a_series_too_short_for_its_learners(small_pool, caplog):
    rig = Rig("auto", shops("a", days=9), small_pool, split={"test": 3})
    assert "auto leaves out ridge: too little data" in caplog.text
    assert np.isfinite(rig.forecast(rig.fit())).all()


def test_auto_needs_no_framework_and_downloads_nothing_unasked(monkeypatch):
    monkeypatch.setattr("crosscast.execute.resources.training_backends", lambda plugins: [])
    recipe = Rig("auto").recipe
    assert not recipe.needs_backend and recipe.framework is None
    assert {"naive", "seasonal_naive", "ridge", "gradient_boosting"} <= {each.name for each in recipe.members}
