"""These need the package installed, so that Crosscast finds it through its entry point."""

import inspect
import json

import numpy as np
import pandas as pd
import pytest
from crosscast_tutorial import laplace, skip_mlp, stockout

import crosscast
from crosscast.check import MODEL_CHECKS, check_model
from crosscast.cli.app import execute

BACKENDS = [pytest.param(name, marks=getattr(pytest.mark, name)) for name in ("torch", "tensorflow")]


@pytest.fixture
def sales():
    days = np.arange(140)
    promoted = np.random.default_rng(0).random(len(days)) < 0.3
    sold = 50 + 10 * np.sin(2 * np.pi * days / 7) + 30 * promoted
    return pd.DataFrame(
        {"day": pd.date_range("2024-01-01", periods=len(days)), "sold": sold, "promoted": promoted}
    )


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("model", ["skip_mlp", "small_cnn"])
@pytest.mark.parametrize("check", MODEL_CHECKS)
def test_the_networks_conform(model, check, backend):
    check_model(model, check, backend=backend, skip=pytest.skip)


@pytest.mark.parametrize("model", ["recent_median", "best_of"])
@pytest.mark.parametrize("check", MODEL_CHECKS)
def test_the_plain_forecaster_and_the_ensemble_conform(model, check):
    check_model(model, check, skip=pytest.skip)


@pytest.mark.parametrize(("module", "limit"), [(skip_mlp, 30), (stockout, 15), (laplace, 30)])
def test_each_is_short(module, limit):
    assert len(inspect.getsource(module).splitlines()) < limit


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_loss_and_the_distribution_learn_what_they_should(tmp_path, backend):
    days = pd.date_range("2020-01-01", periods=1500)
    noisy = pd.DataFrame({"day": days, "sold": np.random.default_rng(0).laplace(100, 5, len(days))})
    losses = {"stockout": {"name": "stockout", "cost": 4}, "laplace": "laplace"}
    experiment = {
        "data": {"target": "sold"},
        "model": [{"name": "skip_mlp", "label": name, "training": {"loss": losses[name]}} for name in losses],
        "training": {"steps": 400, "refit": False},
        "backend": backend,
        "executor": "inline",
    }
    run = crosscast.run(experiment, noisy, out=tmp_path / "run", report=False)
    stocked = run.predictions.query("model == 'stockout'")
    assert (stocked["forecast"] >= stocked["actual"]).mean() == pytest.approx(4 / 5, abs=0.06)
    tables = (run.predict(model="laplace", at=day, paths=200) for day in days[-20:])
    paths = pd.concat(tables).filter(like="path_").to_numpy()
    assert np.abs(paths - np.median(paths, 1, keepdims=True)).mean() == pytest.approx(5, rel=0.15)


@pytest.mark.parametrize("backend", BACKENDS)
def test_neutral_and_native_models_share_an_experiment(sales, tmp_path, backend):
    experiment = {
        "data": {"target": "sold", "future": "promoted"},
        "model": ["skip_mlp", {"name": "small_cnn", "filters": 4}],
        "training": {"steps": 300, "refit": False},
        "backend": backend,
        "executor": "inline",
    }
    errors = crosscast.run(experiment, sales, out=tmp_path / "run").metrics.set_index("model")["mae"]
    assert errors["skip_mlp"] < errors["small_cnn"] / 2  # only the first knows of the promotions
    assert np.isfinite(errors["small_cnn"])


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("check", ["shapes", "other_series", "absent_series", "links", "agreement"])
def test_the_joint_network_conforms(check, backend):
    assert check_model("upstream", check, backend=backend)


def test_the_metric_and_the_plain_forecaster(sales, tmp_path):
    experiment = {
        "data": {"target": "sold"},
        "model": "recent_median",
        "metrics": "shortfall",
        "executor": "inline",
    }
    metrics = crosscast.run(experiment, sales, out=tmp_path / "run").metrics.set_index("model")
    actual, forecast = sales["sold"][-28:], sales["sold"].rolling(7).median().shift()[-28:]
    expected = 100 * (actual - forecast).clip(lower=0).sum() / actual.sum()
    assert metrics["shortfall"]["recent_median"] == pytest.approx(expected)


def test_the_ensemble_forecasts_as_its_best_member(sales, tmp_path):
    experiment = {
        "data": {"target": "sold", "future": "promoted"},
        "model": ["best_of", "ridge"],
        "executor": "inline",
    }
    errors = crosscast.run(experiment, sales, out=tmp_path / "run").metrics.set_index("model")["mae"]
    assert errors["best_of"] == pytest.approx(errors["ridge"]) and errors["ridge"] < errors["naive"]


def test_the_reader_and_the_split(sales, tmp_path, capsys):
    sales.to_json(tmp_path / "sales.jsonl", orient="records", lines=True, date_format="iso")
    (tmp_path / "sales.yaml").write_text(
        "data: {path: sales.jsonl, target: sold}\n"
        "split: {test: 10, validation: 10, folds: 2, method: sliding, options: {steps: 50}}\n"
    )
    assert execute(["inspect", str(tmp_path / "sales.yaml"), "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert (facts["rows"], facts["frequency"]) == (140, "D")
    assert [fold["train"]["values"] for fold in facts["folds"]] == [50, 50]
    assert [fold["train"]["start"][:10] for fold in facts["folds"]] == ["2024-03-01", "2024-03-11"]


def test_the_postprocessor_is_fitted_on_validation_rows_and_saved(sales, tmp_path):
    sales["sold"] = np.arange(1.0, 141)
    experiment = {
        "data": {"target": "sold"},
        "split": {"test": 10, "validation": 10},
        "model": "recent_median",
        "point": "median",
        "postprocess": "match_total",
        "executor": "inline",
    }
    crosscast.run(experiment, sales, out=tmp_path / "run")
    run = crosscast.load(tmp_path / "run")
    factor = sum(range(121, 131)) / sum(range(117, 127))  # a median of seven is four steps behind
    assert run.predict(model="recent_median")["forecast"].tolist() == pytest.approx([137 * factor])
    assert "Scales the forecast" in run.manifest.jobs[0].postprocessing[-1]
