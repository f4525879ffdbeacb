"""Which members `auto` takes, which it stops early, and how it weighs a pretrained one."""

import string
from dataclasses import replace
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest

import crosscast
from crosscast.evaluate.division import choose_heat
from crosscast.evaluate.origins import TRIAL_ORIGINS
from crosscast.features.spec import MonthDay
from crosscast.forecast import Forecast
from crosscast.models import MemberChoices, SeriesModel
from crosscast.models.mixing import mixed
from crosscast_models.auto import Auto
from forecasters.rig import Rig, settings, shops
from support import dataset, only, shop

EVERYTHING = (
    "ridge",
    "lightgbm",
    "gradient_boosting",
    "theta",
    "ets",
    "arima",
    "lstm",
    "mlp",
    "tide",
    "nhits",
    "chronos",
)
HOURLY = MemberChoices(
    installed=EVERYTHING,
    baselines=(),
    series=1,
    targets=1,
    horizon=24,
    seasons=(24, 168),
    length=10_000,
    rows=10_000,
    covariates=0,
    origins=50,
    backends=("torch",),
)


def members(auto=None, **changes):
    return {each["name"]: each for each in (auto or Auto()).members(replace(HOURLY, **changes))}


def test_it_is_the_default(here):
    result = crosscast.run({"data": {"target": "sales", "series": "item"}}, shop(), report=False)
    assert "auto" in set(result.forecast["model"])


def test_effort_follows_the_data_and_the_minutes():
    assert set(members()) == {"chronos", "lightgbm", "lstm", "tide"}
    assert "mlp" in members(horizon=1)
    assert "nhits" in members(series=500) and "tide" in members(series=500, covariates=1)
    assert {"theta", "ets", "ridge", "mlp"} <= set(members(length=100, rows=100))
    assert set(members(Auto(minutes=30))) == set(EVERYTHING)


@pytest.mark.parametrize("changes", [{"installed": ("ridge",)}, {"backends": ("tensorflow",)}])
def test_chronos_is_taken_only_where_it_can_run(changes):
    assert "chronos" not in members(**changes)
    assert "chronos" not in members(Auto(pretrained=False))


def test_chronos_reads_less_as_it_forecasts_more_and_is_at_last_left_out():
    contexts = [members(origins=count)["chronos"]["context"] for count in (50, 150, 300, 600)]
    assert contexts == [2048, 1024, 512, 256]
    assert members(origins=150, covariates=1)["chronos"]["context"] == 1024
    auto = Auto()
    assert "chronos" not in members(auto, origins=5000) and "5,000 forecasts" in auto.notes[0]
    assert "chronos" in members(Auto(pretrained=True), origins=5000)
    assert "chronos" in members(Auto(minutes=30), origins=5000)


class Counted(SeriesModel):
    """The mean of the last three weeks, off by `error`."""

    error = 0.0
    asked: ClassVar[list] = []

    def predict(self, histories):
        type(self).asked += [each.series for each in histories]
        weeks = [each.values[-21:].reshape(3, 7, 1).mean(axis=0)[: histories.horizon] for each in histories]
        return np.array(weeks) + self.error


@pytest.mark.parametrize("cores", [1, 3])
def test_a_hopeless_member_is_stopped_after_its_heat(monkeypatch, cores):
    class Good(Counted):
        local, asked = True, []

    class Bad(Counted):
        local, asked, error = True, [], 30.0

    only(monkeypatch, "good", "bad")
    monkeypatch.setattr("crosscast.evaluate.backtest.cores", lambda: cores)
    result = Rig("auto", shops(string.ascii_letters[:32]), [Good, Bad]).backtest()
    assert (len(set(Good.asked)), len(set(Bad.asked))) == (32, 8)
    assert "good" in result.notes[0] and result.notes[0].endswith(
        "It stopped bad early, for being far behind."
    )


@pytest.mark.parametrize(("point", "most_covered"), [("median", 92), ("mean", 95)])
def test_a_pretrained_member_is_weighed_on_a_few_windows_and_widens_the_stride(point, most_covered):
    class Dear(Counted):
        framework, asked = "torch", []

    entry = {"name": "ensemble", "members": ["dear", "seasonal_naive"]}
    rig = Rig(entry, shops(days=600), [Dear], split={"test": 200}, quantiles=[0.1, 0.9], point=point)
    result = rig.backtest()
    assert rig.plan.experiment.window.stride == 3
    assert len(Dear.asked) == TRIAL_ORIGINS + len(rig.origins) + 2
    assert "dear" in result.notes[0]
    assert 70 < result.scores["coverage"].overall < most_covered


def test_a_pretrained_members_own_quantiles_are_not_calibrated_away():
    class Dear(Counted):
        framework, asked = "torch", []

        def predict(self, histories):
            return super().predict(histories)[..., None] + np.array([-50, 0, 50])

    result = Rig({"name": "ensemble", "members": ["dear"]}, plugins=[Dear], quantiles=[0.1, 0.9]).backtest()
    np.testing.assert_allclose(result.test.quantile(0.9) - result.test.quantile(0.5), 50)


def test_a_pretrained_member_does_not_lift_the_lower_quantile_of_sparse_sales_above_zero():
    class Dear(SeriesModel):
        framework = "torch"

        def predict(self, histories):
            return 0 * histories.latest()[..., None] + np.array([0.01, 0.02, 3])

    table = shops(days=400)
    table["sales"] = np.random.default_rng(0).poisson(0.4, len(table))
    entry = {"name": "ensemble", "members": ["dear", "naive"]}
    result = Rig(entry, table, [Dear], quantiles=[0.1, 0.9], point="median").backtest()
    assert "dear" in result.notes[0] and result.scores["coverage"].overall > 75


def test_members_are_weighed_by_their_quantiles_if_the_metric_scores_them():
    def entry(point_error, width):
        class Fixed(SeriesModel):
            def predict(self, histories):
                noise = np.array([each.future["noise"][-histories.horizon :] for each in histories])
                scale = (
                    np.abs(noise)[..., None, None] if width is None else np.full((*noise.shape, 1, 1), width)
                )
                return 100 + point_error + scale * np.array([-1.64, 0, 1.64])

        Fixed.uses = ("future",)
        return Fixed

    random, table = np.random.default_rng(0), shops("a", 3000)
    table["noise"] = random.choice([0.1, 20.0], len(table))
    table["sales"] = 100 + table["noise"] * random.normal(size=len(table))
    sharp, blunt = type("Sharp", (entry(0.02, None),), {}), type("Blunt", (entry(0.0, 10.0),), {})
    sections = {"data": {"future": "noise"}, "quantiles": [0.05, 0.95], "features": {"outliers": "none"}}
    pair = {"name": "ensemble", "members": ["sharp", "blunt"]}
    shares = [
        {each.recipe.label: weight for weight, each in result.model.members}.get("sharp", 0)
        for result in (
            Rig(pair, table, [sharp, blunt], metrics=name, **sections).backtest()
            for name in ("mae", "pinball")
        )
    ]
    assert shares[0] < 0.5 < 0.9 < shares[1]


def test_the_heat_does_not_depend_on_the_series_names():
    table = shops(string.ascii_letters[:30], 60)
    table["sales"] *= table["shop"].map(ord)
    chosen = []
    for names in table["shop"], table["shop"].map(lambda name: f"{ord(name) * 7 % 31}{name}"):
        rig = Rig({"name": "ridge", "training": {"scope": "per_series"}}, table.assign(shop=names))
        chosen.append({rig.data.series[each][-1] for each in choose_heat(rig.job, rig.data)})
    assert chosen[0] == chosen[1] and len(chosen[0]) == 8


def test_validation_forecasts_that_are_asked_for_include_a_pretrained_member():
    class Dear(Counted):
        framework, asked = "torch", []

    inner = {"name": "ensemble", "label": "inner", "members": ["dear"]}
    assert Rig(inner | {"label": "outer", "members": [inner, "naive"]}, plugins=[Dear]).backtest().test
    within, alone = (Rig(each, plugins=[Dear]).backtest(validate=True).validation for each in (inner, "dear"))
    np.testing.assert_allclose(within.point, alone.point)


def test_a_member_that_knows_no_holidays_has_no_say_on_them(here):
    table = shops("a", 723)  # up to 23 December
    table.loc[table["day"].isin(pd.to_datetime(["2024-01-01", "2024-12-25", "2025-01-01"])), "sales"] /= 2
    experiment = settings(
        ["ridge", {"name": "ensemble", "members": ["ridge", "seasonal_naive"]}],
        features={"holidays": "US"},
        quantiles=[0.1, 0.9],
        executor="inline",
    )
    result = crosscast.run(experiment, table, report=False)
    for forecast in result.forecast, pd.concat(result.predict(model=each) for each in ("ridge", "ensemble")):
        by_model = forecast.pivot(index="time", columns="model", values="forecast")
        assert np.isclose(by_model["ridge"], by_model["ensemble"], atol=1e-4).tolist() == [False, True, False]


@pytest.mark.parametrize(("frequency", "days"), [("D", {1, 5, 9}), ("7D", set())])
def test_only_the_strongest_days_of_the_month_silence_a_member(frequency, days):
    data, rig = dataset(np.zeros(100), frequency=frequency), Rig("ridge")
    special = tuple(MonthDay(day, None) for day in (1, 5, 9, 13, 17))
    aware = replace(rig.recipe, features=replace(rig.recipe.features, special_days=special))
    origins, ensemble = np.arange(90), replace(rig.recipe, heeds_calendar=True)
    forecasts = [Forecast(origins, np.full((90, 1, 1), value)) for value in (0.0, 2.0)]
    mean = mixed(ensemble, [(0.5, aware), (0.5, rig.recipe)], forecasts, data).point.ravel()
    assert set(pd.date_range("2000", periods=91, freq=frequency)[1:][mean == 0].day) == days
