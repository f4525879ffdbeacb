"""Nothing that a forecast may not see can change it."""

import numpy as np
import pandas as pd
import pytest

from support import of, run, saved_arrays, shop, single

pytestmark = pytest.mark.usefixtures("here")


def random_settings(random):
    def pick(*choices):
        return choices[random.integers(len(choices))]

    strategy = pick("direct", "recursive")
    return {
        "data.past": ["visits", "sky"] if strategy == "direct" else [],
        "data.future": "price",
        "data.static": "size",
        "window.horizon": pick(1, 4, 9),
        "window.lookback": pick("auto", 2, 10),
        "split.test": 14,
        "split.folds": pick(1, 2),
        "features.scale": pick("standard", "minmax", "robust"),
        "features.transform": pick("auto", "log1p", "none"),
        "features.center": pick("auto", "last", "mean", "none"),
        "features.lags": pick("auto", [2, 7], [3]),
        "training.scope": pick("global", "per_series"),
        "training.strategy": strategy,
        "quantiles": pick([], [0.1, 0.9]),
    }


NETWORK = {"model": {"name": "lstm", "label": "echo", "hidden": 4}, "training.epochs": 2}


@pytest.mark.parametrize(
    ("seed", "model"),
    [
        *((seed, {}) for seed in range(12)),
        *(pytest.param(seed, NETWORK, marks=pytest.mark.torch) for seed in range(3)),
    ],
)
@pytest.mark.parametrize("outliers", ["auto", "none"])
def test_no_forecast_depends_on_what_came_after_its_origin(seed, model, outliers):
    random = np.random.default_rng(seed)
    settings = random_settings(random) | model | {"features.outliers": outliers}
    frame = shop((110, 80, 13), seed)  # the last series begins inside the test
    frame.loc[random.choice(180, 15), "sales"] = np.nan
    frame.loc[random.choice(180, 15), "visits"] = np.nan
    origin = frame["date"].max() - pd.Timedelta(
        days=int(random.integers(10, 14 * settings["split.folds"] + 1))
    )
    later, changed = frame["date"] > origin, frame.copy()
    changed.loc[later, ["sales", "visits"]] *= random.uniform(-3, 9, (later.sum(), 2))
    changed.loc[later, "sky"] = "hail"

    before, after = (run(each, settings).predictions.drop(columns="actual") for each in (frame, changed))

    early = before["origin"] <= origin
    assert "echo" in set(before["model"][early])
    # Origins at a suspect row are forecast apart, and the size of a batch can change the last digit.
    rounding = (1e-6 if model else 1e-12) if outliers == "auto" else 0
    pd.testing.assert_frame_equal(before[early], after[early], rtol=rounding, atol=0)
    assert not before[~early].equals(after[~early]) or early.all()


@pytest.mark.parametrize(
    "model", [None, pytest.param({"name": "lstm", "label": "echo", "hidden": 4}, marks=pytest.mark.torch)]
)
def test_the_test_rows_touch_neither_scaler_nor_weights(model):
    values = np.arange(1.0, 101)
    settings = {"split.test": 20, "training.refit": False, "training.epochs": 2} | (
        {"model": model} if model else {}
    )
    first, second = (
        saved_arrays(run(single(each), settings))
        for each in (values, np.where(values > 80, 1e6 + values, values))
    )
    assert any(name.startswith("weights") for name in first)
    np.testing.assert_equal(first, second)


@pytest.mark.parametrize(("catch_up", "mean"), [(False, 30.5), (True, 40.5)])
def test_validation_rows_touch_a_scaler_only_by_catching_up(catch_up, mean):
    settings = {
        "split.test": 20,
        "split.validation": 20,
        "split.catch_up": catch_up,
        "features.transform": "none",
        "training.refit": False,
    }
    result = run(single(np.arange(1.0, 101)), settings)
    assert saved_arrays(result)["scalers/target.shift"].item() == pytest.approx(mean)


def test_a_refit_changes_the_forecast_and_no_score():
    kept, refitted = (run(shop(), {"training.refit": refit}) for refit in (False, True))
    pd.testing.assert_frame_equal(kept.predictions, refitted.predictions)
    assert not np.allclose(of(kept.forecast)["forecast"], of(refitted.forecast)["forecast"])


def test_future_covariates_are_used():
    errors = [of(run(shop(), {"data.future": future}).metrics)["mae"][0] for future in ([], "price")]
    assert errors[1] < errors[0] / 2


def test_recursion_equals_feeding_each_forecast_back_by_hand():
    frame = single(50 + np.sin(np.arange(80)) + np.random.default_rng(0).normal(size=80))
    settings = {
        "training.strategy": "recursive",
        "window.horizon": 5,
        "features.lags": [2, 7],
        "features.center": "mean",
    }
    predictor = run(frame, settings).predictor("echo")
    at_once = predictor.predict()["forecast"]
    fed = [at_once[0]]
    while len(fed) < 5:
        fed.append(predictor.predict(single(fed, "2020-03-21"), horizon=1)["forecast"][0])
    np.testing.assert_allclose(at_once, fed, rtol=1e-5)
