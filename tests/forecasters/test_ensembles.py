from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crosscast import JobError, UserError
from crosscast.evaluate import budget
from crosscast.forecast.forecast import Forecast
from crosscast.forecast.scoring import Targets
from crosscast.forecast.selection import ValidationLoss
from crosscast.metrics import builtin
from crosscast.models import SeriesModel
from crosscast.split import Fold
from crosscast_models.weighting import choose_weights
from forecasters.rig import Rig, shops
from support import BASELINES, Echo, dataset, only

PAIR = {"name": "ensemble", "members": ["ridge", "seasonal_naive"]}


def weights_for(errors, metric=builtin.mae):
    """`errors` is [members, origins]."""
    data, origins = (
        dataset(np.random.default_rng(9).normal(50, 10, errors.shape[1] + 1)),
        np.arange(errors.shape[1]),
    )
    targets = Targets(data, Fold(data.starts, data.starts + 1, data.stops, data.stops), origins, 1)
    forecasts = targets.actual() + errors[..., None, None]
    return choose_weights(
        forecasts, ValidationLoss.of(targets, metric, [Forecast(origins, each) for each in forecasts])
    )


def shares(result):
    return {member.recipe.label: weight for weight, member in result.model.members}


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
    result = Rig("naive", shops().drop(index=[112, *range(233, 240)]), metrics=name).backtest()
    loss, score = (
        ValidationLoss.of(result.targets, getattr(builtin, name), [result.test]),
        result.scores[name].overall,
    )
    assert loss(result.test.point) == pytest.approx(-score if name == "r2" else score)


@settings(max_examples=10)
@given(st.integers(1, 4), st.integers(1, 40), st.sampled_from([0.0, 1.0]), st.integers(0, 99))
def test_weights_are_shares(members, origins, noise, seed):
    weights = weights_for(noise * np.random.default_rng(seed).normal(size=(members, origins)))
    assert (weights >= 0).all() and weights.sum() == pytest.approx(1)


def test_the_forecast_is_the_weighted_mean_of_the_members_run_alone():
    result, alone = Rig(PAIR).backtest(), {name: Rig(name).backtest() for name in PAIR["members"]}
    assert len(shares(result)) == 2
    for part in ("test", "future"):
        expected = sum(weight * getattr(alone[name], part).point for name, weight in shares(result).items())
        np.testing.assert_allclose(getattr(result, part).point, expected)


def test_an_ensemble_can_be_a_member():
    inner = PAIR | {"label": "inner"}
    result = Rig({"name": "ensemble", "members": [inner, "echo"]}, plugins=[Echo]).backtest()
    alone = {"inner": Rig(inner).backtest(), "echo": Rig("echo", plugins=[Echo]).backtest()}
    assert len(shares(result)) == 2
    expected = sum(weight * alone[name].test.point for name, weight in shares(result).items())
    np.testing.assert_allclose(result.test.point, expected)
    assert alone["inner"].notes[0] in result.notes


def test_test_rows_change_neither_the_weights_nor_the_first_test_forecast():
    table = shops("a")
    changed = table.assign(sales=table["sales"].where(table.index < 108, 1e6))
    first, second = (Rig(PAIR, each).backtest() for each in (table, changed))
    assert shares(first) == shares(second)
    np.testing.assert_array_equal(first.test.point[0], second.test.point[0])


def test_members_catch_up_only_after_the_forecasts_that_calibrate_quantiles():
    rigs = (Rig(PAIR, split={"test": 12, "catch_up": each}, quantiles=[0.1, 0.9]) for each in (True, False))
    first, second = (each.backtest(validate=True) for each in rigs)
    np.testing.assert_array_equal(first.validation.quantiles, second.validation.quantiles)
    assert not np.allclose(first.test.point, second.test.point)


def test_without_validation_rows_the_weights_are_equal():
    result = Rig(PAIR, split={"test": 12, "validation": 0}).backtest()
    assert shares(result) == {"ridge": 0.5, "seasonal_naive": 0.5}
    assert "no validation rows" in result.notes[0]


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
def test_a_network_is_refitted_as_it_is_alone_and_lends_its_quantiles():
    network = {"name": "mlp", "training": {"epochs": 6, "patience": 1, "learning_rate": 0.03}}
    entries = {"name": "ensemble", "members": [network]}, network
    member, alone = (Rig(each, quantiles=[0.1, 0.9]).backtest() for each in entries)
    assert np.diff(member.test.quantiles).mean() > 0
    for part in ("test", "future"):
        np.testing.assert_allclose(getattr(member, part).point, getattr(alone, part).point)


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
    only(monkeypatch, "broken", "fragile", "ridge", "absent")
    return [Broken, Fragile]


def test_auto_leaves_out_what_fails_and_gives_the_same_result_again(small_pool):
    rig = Rig("auto", plugins=small_pool)
    result = rig.backtest()
    assert np.isfinite(result.test.point).all() and sum(shares(result).values()) == pytest.approx(1)
    broken, fragile, blend = result.notes
    assert broken == "auto left out broken, because it failed: RuntimeError: no forecast today."
    assert fragile.startswith("auto left out fragile, because it failed: the forecast is not finite")
    assert f"{shares(result)['ridge']:.0%} ridge" in blend and "fragile" not in blend
    np.testing.assert_array_equal(rig.backtest().test.point, result.test.point)


@pytest.mark.parametrize(("member", "cause"), [("broken", "no forecast today"), ("fragile", "not finite")])
def test_an_ensemble_fails_with_a_member_that_was_asked_for(member, cause):
    rig = Rig({"name": "ensemble", "members": [member, "ridge"]}, plugins=[Broken, Fragile])
    with pytest.raises(JobError, match=cause):
        rig.backtest()


def test_auto_weighs_its_members_anew_when_all_that_it_chose_fail_later(monkeypatch):
    class Forgetful(Echo):
        def refit(self, data, fold, runtime):
            raise RuntimeError("no second time")

    only(monkeypatch, "forgetful")
    table = shops().eval("sales = sales - 30 * price + 300")
    result = Rig("auto", table, [Forgetful], data={"future": "price"}).backtest()
    assert set(shares(result)) <= set(BASELINES) and "left out forgetful" in result.notes[0]


def test_auto_out_of_time_still_has_the_baselines(small_pool):
    result = Rig({"name": "auto", "minutes": 1e-12}, plugins=small_pool).backtest()
    assert set(shares(result)) <= set(BASELINES)
    assert any("left out ridge, because time ran out" in note for note in result.notes)


def test_a_member_that_cannot_finish_leaves_its_time_to_those_after_it(monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)

    class Slow(Echo):
        local = True

        def learn(self, data, fold, tables, training_sets, runtime):
            for series in range(1000):
                clock.now += 1
                runtime.report((series + 1) / 1000)

    monkeypatch.setattr(budget, "time", clock)
    only(monkeypatch, "slow", "ridge")
    result = Rig("auto", plugins=[Slow]).backtest()
    assert "ridge" in shares(result) and "left out slow" in result.notes[0] and clock.now < 30


def test_auto_forecasts_a_series_too_short_for_its_learners(small_pool, caplog):
    rig = Rig("auto", shops("a", days=7), small_pool, split={"test": 3})
    assert "auto leaves out ridge: too little data" in caplog.text
    assert np.isfinite(rig.backtest().test.point).all()


def test_auto_needs_no_framework(monkeypatch):
    monkeypatch.setattr("crosscast.execute.resources.training_backends", lambda plugins: [])
    recipe = Rig({"name": "auto", "pretrained": False}).recipe
    assert not recipe.needs_backend and recipe.framework is None
    assert {"naive", "seasonal_naive", "ridge", "lightgbm"} <= {each.name for each in recipe.members}


@pytest.mark.parametrize("correlation", [0, 0.3, 1])
def test_series_whose_errors_move_together_count_as_fewer(correlation):
    random, series, times, horizon = np.random.default_rng(0), 10, 2000, 4
    data = dataset(*np.zeros((series, times + 1)))
    origins = (data.starts[:, None] + np.arange(times + 1 - horizon)).ravel()
    shared, own = random.normal(size=times + 1), random.normal(size=(series, times + 1))
    errors = (correlation**0.5 * shared + (1 - correlation) ** 0.5 * own).ravel()
    forecast = Forecast(origins, errors[data.ahead(origins, horizon)][..., None] + 3)
    targets = Targets(data, Fold(data.starts, data.starts + 1, data.stops, data.stops), origins, horizon)
    found = ValidationLoss.of(targets, builtin.mae, [forecast]).independent_windows(forecast.point)
    assert found == pytest.approx(series * times / horizon / (1 + (series - 1) * correlation), rel=0.1)
