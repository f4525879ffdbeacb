"""What only a network shows: backends, training settings and saved weights."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import crosscast
from support import of, run, shop

pytestmark = pytest.mark.usefixtures("here")

SMALL = {
    "model": {"name": "lstm", "hidden": 4},
    "training.epochs": 2,
    "window.lookback": 6,
    "window.horizon": 2,
}


def forecasts(settings):
    return of(run(shop(), SMALL | {"backend": "torch"} | settings).predictions, "lstm")["forecast"]


def test_a_saved_network_predicts_its_test_forecast_on_numpy(backend_name):
    covariates = {"data.future": "price", "data.past": "sky", "data.static": "size", "quantiles": [0.1, 0.9]}
    result = run(
        shop(), SMALL | covariates | {"backend": backend_name, "model.dropout": 0.9, "training.refit": False}
    )
    scored = (
        of(result.predictions, "lstm").set_index("origin").loc["2024-03-20", ["q0.1", "forecast", "q0.9"]]
    )
    together, again, alone = (
        result.predict(model="lstm", backend="numpy", at="2024-03-20", series=series)[scored.columns]
        for series in (None, None, "item0")
    )
    assert together.equals(again)
    np.testing.assert_allclose(together, scored, rtol=1e-5)
    np.testing.assert_allclose(alone, together[:2], rtol=1e-6)


@pytest.mark.torch
@pytest.mark.tensorflow
def test_two_backends_agree_and_read_each_others_weights(runexp):
    shop().to_csv("shop.csv", index=False)
    Path("e.yaml").write_text(
        "data: {path: shop.csv, target: sales, series: item}\nbackend: [torch, tensorflow]\n"
        "model: {name: lstm, hidden: 8, layers: 2, dropout: 0.2}\ntraining: {epochs: 3}\n"
    )
    assert "torch and tensorflow" in runexp("e.yaml", "--out", "out").out
    result = crosscast.load("out")
    both = of(result.predictions, "lstm").pivot(
        index=["series", "time"], columns="backend", values="forecast"
    )
    gap = (both["torch"] - both["tensorflow"]).abs().max() / both["torch"].max()
    assert result.manifest.agreement[0].relative == pytest.approx(gap) and gap < 1e-4
    for trained, other in (("torch", "tensorflow"), ("tensorflow", "torch")):
        result.manifest.jobs = [job for job in crosscast.load("out").manifest.jobs if job.backend == trained]
        expected = crosscast.load("out").forecast.query("backend == @trained")["forecast"]
        np.testing.assert_allclose(
            result.predict(model="lstm", backend=other)["forecast"], expected, rtol=1e-5
        )


@pytest.mark.torch
def test_no_training_setting_is_ignored():
    baseline = forecasts({})
    assert forecasts({}).equals(baseline)
    changes = {
        "seed": [1],
        "training.steps": [3],
        "training.batch_size": [7, "full"],
        "training.learning_rate": [0.1],
        "training.optimizer": ["sgd", "rmsprop", "adamw", {"betas": [0.5, 0.9]}],
        "training.loss": ["mae", "mse"],
        "training.schedule": [{"decay": 0.1}],
        "training.clip": [1e-9],
        "training.average": [False],
        "training.scope": ["per_series"],
        "training.strategy": ["recursive"],
    }
    ignored = [
        (key, value) for key in changes for value in changes[key] if forecasts({key: value}).equals(baseline)
    ]
    assert ignored == []


@pytest.mark.torch
@pytest.mark.parametrize("batch_size", [1, 32, 64])
def test_the_last_window_counts_whatever_the_batch_size(batch_size):
    frame = shop((100,))
    settings = SMALL | {
        "window.horizon": 1,
        "split.test": 33,
        "training.batch_size": batch_size,
        "training.steps": 2,
    }
    errors = []
    for last in (1000, 1033):
        frame.loc[99, "sales"] = last
        errors.append(of(run(frame, settings).metrics, "lstm")["mae"][0])
    assert errors[1] - errors[0] == pytest.approx(1)


@pytest.mark.torch
def test_history_watches_the_validation_rows():
    frame, settings = shop((100,)), SMALL | {"features.preset": "plain", "training.preset": "plain"}
    history = run(frame, settings | {"split.test": 10, "split.validation": 20}).history
    # The same weights, scored on those rows as a test.
    scored = run(frame[:90], settings | {"split.test": 20, "split.validation": 0}).metrics
    assert history["epoch"].tolist() == [1, 2]
    assert history["validation_mae"][1] == pytest.approx(scored["mae"][0], rel=1e-5)
    assert history["validation_loss"][1] == pytest.approx(
        (scored["rmse"][0] / np.ptp(frame["sales"][:70])) ** 2, rel=1e-4
    )


@pytest.mark.torch
def test_a_diverged_job_is_reported_while_the_other_finishes():
    wild = {"optimizer": "sgd", "learning_rate": 1e20, "clip": "none", "loss": "mse"}
    result = run(shop(), SMALL | {"model": [{"name": "mlp", "training": wild}, SMALL["model"]]})
    assert "training diverged" in result.manifest.jobs[0].error
    assert "lstm" in set(result.metrics["model"])


@pytest.mark.torch
def test_the_saved_experiment_trains_the_same_weights():
    shop().to_csv("shop.csv", index=False)
    classic = {"name": "gru", "features": {"preset": "plain"}, "training": {"preset": "plain", "steps": 5}}
    experiment = {"data": {"path": "shop.csv", "target": "sales", "series": "item"}, "executor": "inline"}
    first = crosscast.run(experiment | {"model": [classic, {"name": "lstm", "hidden": 4, "dropout": 0.1}]})
    again = crosscast.run(first.folder / "experiment.yaml")
    for table in ("predictions", "forecast"):
        pd.testing.assert_frame_equal(getattr(first, table), getattr(again, table), check_exact=True)
