"""onnxruntime is the judge: it must give what `predict` gives."""

import json

import numpy as np
import pandas as pd
import pytest

import crosscast
from crosscast.cli.app import execute
from crosscast.errors import JobError, UserError
from crosscast.nn import Linear, Network
from crosscast.plugins import Plugins
from integrations.shop import HORIZON, experiment, shop

pytestmark = pytest.mark.extras

COVARIATES = {
    "future": ["price", "offer", "display"],
    "past": ["visits", "weather"],
    "static": ["area", "region"],
}
MODELS = Plugins()["model"]
NETWORKS = [
    name
    for name in MODELS.installed()
    if MODELS.offer(name).provider.endswith("(crosscast_models)") and issubclass(MODELS.get(name), Network)
]
PLAIN = {"preset": "plain"}
VARIANTS = {
    "plain": {"features": PLAIN},
    "both ways": {"name": "gru", "layers": 2, "bidirectional": True},
    "logarithms": {"features": {"transform": "log1p", "center": "mean", "holidays": "GB", "lags": [2, 7]}},
    "unscaled": {"features": {"scale": "none", "center": "none"}},
    "recursive": {
        "features": {"covariates": ["price", "display", "area"], "lags": [2, 7]},
        "training": {"strategy": "recursive"},
    },
    "per series": {"training": {"scope": "per_series"}},
    "classic": {"features": PLAIN, "training": {"scope": "per_series", "strategy": "recursive"}},
}


@pytest.fixture(scope="module")
def networks(tmp_path_factory):
    settings = experiment(NETWORKS, COVARIATES)
    return crosscast.run(settings, shop(), out=tmp_path_factory.mktemp("networks"))


@pytest.fixture(scope="module")
def variants(tmp_path_factory):
    entries = [{"name": "lstm", "label": label, "hidden": 8} | keys for label, keys in VARIANTS.items()]
    settings = experiment(entries, COVARIATES | {"target": ["sales", "margin"]}, quantiles=[0.05, 0.3, 0.9])
    return crosscast.run(settings, shop(), out=tmp_path_factory.mktemp("variants"))


def exported(run, label, folder):
    from onnx.checker import check_model
    from onnxruntime import InferenceSession

    file = folder / "model.onnx"
    assert execute(["export", str(run.folder), "--model", label, "--out", str(file)]) == 0
    check_model(file, full_check=True)
    return InferenceSession(file)


def assert_matches_predict(session, predictor, data=None, **choice):
    from crosscast_onnx.feeds import make_inputs

    (found,) = session.run(None, make_inputs(predictor, data, **choice))
    table = predictor.predict(data, **choice)
    columns = [f"q{level}" for level in predictor.recipe.levels] or ["forecast"]
    table["target"] = table["target"].map(predictor.data.targets.index).astype(int)
    expected = table.sort_values(["series", "step", "target"])[columns].to_numpy().reshape(found.shape)
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", NETWORKS)
def test_every_shipped_network_matches_predict(networks, name, tmp_path):
    session, predictor = exported(networks, name, tmp_path), networks.predictor(name, "numpy")
    assert_matches_predict(session, predictor)
    assert_matches_predict(session, predictor, series="store 1", at="2024-05-01")


@pytest.mark.parametrize("label", VARIANTS)
def test_features_strategies_and_quantiles_match_at_any_origin(variants, label, tmp_path):
    session, predictor = exported(variants, label, tmp_path), variants.predictor(label, "numpy")
    assert_matches_predict(session, predictor)
    # The third store opens on 22 February, so its first windows are mostly padding.
    days = pd.date_range("2024-02-22", "2024-06-26")
    for day in [*days[:3], *np.random.default_rng(0).choice(days.to_numpy(), 8)]:
        assert_matches_predict(session, predictor, at=pd.Timestamp(day))


def test_new_rows_with_an_unknown_category_and_a_wild_price(networks, tmp_path):
    rows = shop().groupby("store").tail(HORIZON).assign(display="window", price=1e4)
    assert_matches_predict(exported(networks, "lstm", tmp_path), networks.predictor("lstm"), rows)


def test_rows_after_the_length_are_ignored(variants, tmp_path):
    from crosscast_onnx.feeds import make_inputs

    session = exported(variants, "logarithms", tmp_path)
    inputs = make_inputs(variants.predictor("logarithms"), series="store 0")
    junk = {
        name: np.pad(inputs[name], ((0, 0), (0, 9), (0, 0)), constant_values=-7e5)
        for name in ("history", "past", "future")
    }
    np.testing.assert_array_equal(session.run(None, inputs | junk), session.run(None, inputs))


def test_the_metadata_alone_is_enough_to_make_the_inputs(networks, tmp_path):
    session = exported(networks, "lstm", tmp_path)
    facts = {key: json.loads(text) for key, text in session.get_modelmeta().custom_metadata_map.items()}
    table = shop().query("store == 'store 1'")

    def columns(role):
        coded = [
            table[each["name"]].map({name: code for code, name in enumerate(each["categories"])})
            if each["categories"]
            else table[each["name"]]
            for each in facts[role]
        ]
        return np.column_stack(coded).astype(float)[None]

    day = table["day"].dt
    phases = {"week": (day.dayofweek - 3) % 7 / 7, "year": (day.dayofyear - 1) / (365 + day.is_leap_year)}
    terms = [
        getattr(np, each["function"])(2 * np.pi * each["harmonic"] * phases[each["period"]])
        for each in facts["calendar"]
    ]
    inputs = {
        "history": table[facts["targets"]].to_numpy()[None, :-HORIZON],
        "length": np.array([len(table) - HORIZON]),
        "series": np.array([facts["series"].index("store 1")]),
        "past": columns("past")[:, :-HORIZON],
        "future": columns("future"),
        "static": columns("static")[:, 0],
        "calendar": np.column_stack(terms)[None, -facts["lookback"] - HORIZON :].astype(np.float32),
    }
    assert inputs.keys() == facts["inputs"].keys()
    expected = networks.predict(model="lstm", series="store 1")["forecast"]
    np.testing.assert_allclose(session.run(None, inputs)[0].ravel(), expected, rtol=1e-4)


def test_a_series_that_the_model_never_saw_is_refused(networks):
    from crosscast_onnx.feeds import make_inputs

    with pytest.raises(UserError, match='no scaler for "store 3"'):
        make_inputs(networks.predictor("lstm"), shop(stores=4).query("store == 'store 3'"))


def test_the_best_network_is_the_default_and_a_baseline_is_refused(variants, capsys):
    assert execute(["export", str(variants.folder)]) == 0
    best = next(label for label in variants.leaderboard["model"] if label in VARIANTS)
    assert capsys.readouterr().out.strip() == str(variants.folder / f"{best.replace(' ', '_')}.onnx")
    assert execute(["export", str(variants.folder), "--model", "naive"]) == 2
    assert '"naive" cannot be exported' in capsys.readouterr().err


def test_another_kind_of_file_is_not_overwritten(variants):
    before = (variants.folder / "metrics.csv").read_bytes()
    assert execute(["export", str(variants.folder), "--out", str(variants.folder / "metrics.csv")]) == 2
    assert (variants.folder / "metrics.csv").read_bytes() == before


class Unportable(Network):
    """It trains on torch and predicts on NumPy, but not through portable operations alone."""

    def __init__(self, task, *, fault: str = "batch"):
        self.layer, self.fault = Linear(task.lookback, task.horizon), fault

    def __call__(self, context, batch):
        output = self.layer(context, batch.history[..., 0])[..., None, None]
        return output.cumsum(1) if self.fault == "method" else output / output.shape[0]


def test_a_network_that_does_not_trace_faithfully_is_never_written(tmp_path):
    from crosscast_onnx.exporting import to_onnx

    entries = [{"name": Unportable, "label": fault, "fault": fault} for fault in ("method", "batch")]
    run = crosscast.run(experiment(entries, executor="inline"), shop(stores=2), out=tmp_path)
    with pytest.raises(UserError, match=r"beyond `context\.ops`.*cumsum"):
        to_onnx(run.predictor("method"))
    with pytest.raises(JobError, match="differs from `runexp predict`"):
        to_onnx(run.predictor("batch"))
