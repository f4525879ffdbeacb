"""What every forecaster promises, on a table with gaps, a constant series and one that starts in the test."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import crosscast
from crosscast.check import MODEL_CHECKS, check_model
from crosscast.features.screening import ScreenedData
from forecasters.rig import HORIZON, Rig, as_saved, settings, shops

EXTRAS = pytest.mark.extras
MODELS = [
    pytest.param("ridge", id="ridge"),
    pytest.param({"name": "ridge", "training": {"scope": "per_series", "strategy": "recursive"}}, id="local"),
    pytest.param({"name": "gradient_boosting", "trees": 40, "learning_rate": 0.2}, id="gradient_boosting"),
    "lightgbm",
    pytest.param({"name": "ensemble", "members": ["ridge", "seasonal_naive"]}, id="ensemble"),
    pytest.param("ets", marks=EXTRAS, id="ets"),
    pytest.param("theta", marks=EXTRAS, id="theta"),
    pytest.param("arima", marks=EXTRAS, id="arima"),
    pytest.param({"name": "chronos", "checkpoint": "amazon/chronos-bolt-tiny"}, marks=EXTRAS, id="chronos"),
]


def awkward_shops():
    table = pd.concat([shops("ab"), shops("c").assign(sales=5.0), shops("d").tail(11)], ignore_index=True)
    table.loc[[30, 31, 75, 112], "sales"] = np.nan
    return table


@pytest.fixture(scope="module", params=MODELS)
def fitted(request):
    rig = Rig(request.param, awkward_shops(), training={"refit": False})
    return rig, rig.backtest()


def reloaded(model):
    parts = {span: as_saved(each) for span, each in model.parts.items()}
    return replace(
        model, parts=parts, members=tuple((share, reloaded(each)) for share, each in model.members)
    )


@pytest.mark.parametrize("name", [pytest.param(each, marks=EXTRAS) for each in ("ets", "theta")])
def test_a_statistical_model_conforms(name):
    assert sum(check_model(name, check) for check in MODEL_CHECKS) == 4


def test_every_series_is_forecast_and_better_than_by_the_last_value(fitted):
    rig, result = fitted
    assert set(rig.data.series_of(result.test.origins)) == {0, 1, 2, 3}
    assert np.isfinite(result.test.point).all()
    assert result.scores["mae"].overall < 0.8 * Rig("naive", awkward_shops()).backtest().scores["mae"].overall


def test_a_reloaded_model_gives_each_forecast_from_the_rows_up_to_its_origin_alone(fitted):
    rig, result = fitted
    model = reloaded(result.model)
    for index in [*range(0, len(rig.origins), 6), -1]:
        origin = rig.origins[[index]]
        series = rig.data.series_of(origin)
        own, row = rig.data.select(series), origin - rig.data.starts[series]
        alone = model.forecast(ScreenedData.of(own.hidden_from(row + 1)), row, HORIZON, None, rig.data.series)
        np.testing.assert_allclose(alone.point[0], result.test.point[index], rtol=1e-4)


def test_a_series_never_seen_is_forecast_at_its_own_level(fitted):
    rig, result = fitted
    table = shops("z", days=60, seed=5)
    data = rig.read(table.assign(sales=table["sales"] * 100))
    forecast = reloaded(result.model).forecast(data, np.array([56]), HORIZON, None, rig.data.series)
    np.testing.assert_allclose(forecast.point[0], data.raw.values[57:60], rtol=0.25)


@pytest.mark.parametrize(
    "members", [["ridge", "gradient_boosting"], pytest.param(["theta", "ridge"], marks=EXTRAS)], ids=str
)
def test_predict_at_reproduces_the_test_forecast_from_the_run_folder(members, tmp_path):
    models = [members[0], {"name": "ensemble", "members": members}]
    experiment = settings(models, training={"refit": False}, quantiles=[0.1, 0.9])
    predictions = crosscast.run(experiment, shops(), out=tmp_path / "run").predictions
    run, columns = crosscast.load(tmp_path / "run"), ["q0.1", "forecast", "q0.9"]
    for label in (members[0], "ensemble"):
        scored = predictions[(predictions["model"] == label) & (predictions["origin"] == "2024-04-20")]
        np.testing.assert_allclose(run.predict(at="2024-04-20", model=label)[columns], scored[columns], 1e-6)
    assert {file.suffix for file in (tmp_path / "run" / "models").rglob("*") if file.is_file()} == {
        ".json",
        ".safetensors",
    }
    assert any(note.startswith("ensemble is ") and "% ridge" in note for note in run.manifest.notes)
