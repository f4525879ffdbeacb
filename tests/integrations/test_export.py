"""onnxruntime is the judge: it must give what `predict` gives."""

import json
import shutil
import sys
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import crosscast
from crosscast.bundle import Bundle
from crosscast.cli.app import execute
from crosscast.dataset.stack import SeriesStack
from crosscast.errors import JobError, UserError
from crosscast.features.outliers import find_outliers
from crosscast.forecast import Postprocessor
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
    "logarithms": {
        "features": {"transform": "log1p", "center": "mean", "holidays": "GB-ENG", "lags": [2, 7]}
    },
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
    entries = [{"name": name, "training": {"scope": "global", "loss": "huber"}} for name in NETWORKS]
    entries += [{"name": name, "label": f"{name} as it comes"} for name in ("deepar", "graph_wavenet")]
    settings = experiment(entries, COVARIATES)
    return crosscast.run(settings, shop(), out=tmp_path_factory.mktemp("networks"), report=False)


@pytest.fixture(scope="module")
def variants(tmp_path_factory):
    entries = [{"name": "lstm", "label": label, "hidden": 8} | keys for label, keys in VARIANTS.items()]
    settings = experiment(entries, COVARIATES | {"target": ["sales", "margin"]}, quantiles=[0.05, 0.3, 0.9])
    return crosscast.run(settings, shop(), out=tmp_path_factory.mktemp("variants"), report=False)


@pytest.fixture(scope="module", params=["median", "mean"])
def defaults(request, tmp_path_factory):
    """Nothing is set that would turn a post-processing step off."""
    entries = [
        {"name": "dlinear"},
        {"name": "dlinear", "label": "logged", "features": {"transform": "log1p"}},
    ]
    settings = experiment(
        entries,
        {"future": ["price"]},
        quantiles=[0.1, 0.9],
        point=request.param,
        training={},
        executor="inline",
    )
    return crosscast.run(settings, shop(), out=tmp_path_factory.mktemp("defaults"), report=False)


def in_onnxruntime(predictor):
    from onnxruntime import InferenceSession

    from crosscast_onnx.exporting import to_onnx

    return InferenceSession(to_onnx(predictor, point=True).SerializeToString())


def exported(run, label, folder, *options):
    from onnx.checker import check_model
    from onnxruntime import InferenceSession

    file = folder / "model.onnx"
    assert execute(["export", str(run.folder), "--model", label, "--out", str(file), *options]) == 0
    check_model(file, full_check=True)
    return InferenceSession(file)


def assert_matches_predict(session, predictor, data=None, **choice):
    from crosscast_onnx.feeds import make_inputs

    found = session.run(None, make_inputs(predictor, data, **choice))
    table = predictor.predict(data, **choice)
    columns = [f"q{level}" for level in predictor.recipe.levels] or ["forecast"]
    table["target"] = table["target"].map(predictor.data.targets.index).astype(int)
    table = table.sort_values(["series", "step", "target"])
    outlook = predictor.prepare(
        data, choice.get("at"), predictor.recipe.horizon, choice.get("series")
    ).outlook
    fresh = outlook.latest == outlook.origins  # the graph cannot bridge a stale series as `predict` does
    for output, names in zip(found, [columns, "forecast"], strict=False):
        output, expected = output[fresh], table[names].to_numpy().reshape(output.shape)[fresh]
        np.testing.assert_allclose(output, expected, rtol=1e-4, atol=1e-5 * np.abs(expected).mean())


def test_bounds_and_special_days_are_exported(tmp_path):
    days = pd.date_range("2022-01-01", "2023-03-29")
    sales = 50 + 40 * days.is_month_end + np.random.default_rng(0).normal(0, 1, len(days))
    settings = {
        "data": {"target": "sales", "bounds": [None, 60]},
        "window": {"horizon": 3},
        "model": "mlp",
        "executor": "inline",
    }
    run = crosscast.run(settings, pd.DataFrame({"date": days, "sales": sales}), out=tmp_path, report=False)
    predictor = run.predictor("mlp")
    assert predictor.predict()["forecast"][1] == 60
    session = in_onnxruntime(predictor)
    assert_matches_predict(session, predictor)
    assert json.loads(session.get_modelmeta().custom_metadata_map["calendar"])[-1]["day"] == -1


def disturbed(predictor, change):
    """With `change` made to the first target of every series, up to its last observation."""
    data, values = predictor.data, predictor.data.values.copy()
    for start, stop in zip(*data.observed, strict=True):
        change(values[start:stop, 0])
    return replace(predictor, data=replace(data, values=values))


def scaled(start, stop, factor, shift=0.0):
    def change(values):
        values[start:stop] = values[start:stop] * factor + shift

    return change


DISTURBANCES = {
    "a spike at the origin": scaled(-1, None, 8),
    "a wild value at the origin": scaled(-1, None, 1e6),
    "a wild value in the lookback": scaled(-6, -5, 1e6),
    "a negative value": scaled(-3, -2, -1),
    "two rows at a new level": scaled(-2, None, 10),
    "a rise": scaled(-4, None, 10),
    "a rise of more than a season ago": scaled(-12, None, 1, 5000),
    "a fall": scaled(-5, None, 1, -5000),
    "another unit": scaled(-40, None, 1000),
    "a smaller unit": scaled(-40, None, 0.001),
    "stuck": scaled(-30, None, 0, 55),
    "ended": scaled(-30, None, 0),
    "a gap": scaled(-12, -1, np.nan),
    "a launch": scaled(None, -6, 0),
    "a launch that is too new to tell": scaled(None, -2, 0),
    "large values that recur": scaled(-50, None, np.where(np.arange(50) % 17 == 15, 30, 1)),
    "only zeros": scaled(None, None, 0),
    "one observation": scaled(None, -1, np.nan),
}


@pytest.mark.parametrize(
    ("name", "cause"), [("deepar", "quantile function"), ("graph_wavenet", "all series")]
)
def test_a_network_that_cannot_be_exported_says_why(networks, runexp, name, cause):
    done = runexp("export", networks.folder, "--model", f"{name} as it comes", "--out", "model.onnx")
    assert done.status == 2 and cause in done.err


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


@pytest.mark.parametrize("label", ["dlinear", "logged"])
def test_default_settings_match_on_disturbed_histories(defaults, label):
    predictor = defaults.predictor(label, "numpy")
    assert predictor.recipe.features.outliers and predictor.recipe.features.fill
    assert {"calibrate", "level", "limit", "floor"} <= predictor.model.steps.keys()
    if label == "logged":
        assert ("mean" in predictor.model.steps) == (predictor.recipe.point == "mean")
    session = in_onnxruntime(predictor)
    for change in DISTURBANCES.values():
        assert_matches_predict(session, disturbed(predictor, change))


@pytest.mark.parametrize("label", ["recursive", "per series"])
def test_two_targets_match_when_one_is_disturbed(variants, label):
    predictor = variants.predictor(label, "numpy")
    session = in_onnxruntime(predictor)
    for change in DISTURBANCES.values():
        assert_matches_predict(session, disturbed(predictor, change))


@pytest.mark.parametrize("end", ["2024-03-31 23:00", "2024-10-27 23:00"])
def test_feeds_follow_the_local_clock_and_the_forecast_date(end, tmp_path, caplog):
    from crosscast_onnx.feeds import make_inputs

    times = pd.date_range(end=end, periods=500, freq="h", tz="Europe/Berlin")
    load = 20 + 80 * ((times.hour >= 8) & (times.hour < 17)) + np.random.default_rng(0).normal(size=500)
    table = pd.DataFrame({"day": times, "sales": load})
    stores = {"a": 500, "b": 500, "late": 495, "gone": 200}
    table = pd.concat([table[:rows].assign(store=name) for name, rows in stores.items()])
    settings = experiment("dlinear", window={"horizon": 24}, split={}, training={}, executor="inline")
    predictor = crosscast.run(settings, table, out=tmp_path, report=False).predictor("dlinear", "numpy")
    session = in_onnxruntime(predictor)
    assert_matches_predict(session, predictor)
    found = session.run(None, make_inputs(predictor))[0][..., 0]
    np.testing.assert_allclose(found, np.tile([20] * 8 + [100] * 9 + [20] * 7, (3, 1)), atol=8)
    assert 'Forecasts stand in for the last steps of "late"' in caplog.text


def with_step(predictor, name, step):
    steps = {name: step} | {key: each for key, each in predictor.model.steps.items() if key != name}
    return replace(predictor, model=replace(predictor.model, steps=steps))


def test_shrinkage_to_each_baseline_matches(defaults):
    predictor = defaults.predictor("dlinear", "numpy")
    for baseline in predictor.recipe.baselines:
        step = Plugins()["postprocessor"].get("shrink")(Bundle({"weight": 0.3, "baseline": vars(baseline)}))
        shrunk = with_step(predictor, "shrink", step)
        session = in_onnxruntime(shrunk)
        assert_matches_predict(session, disturbed(shrunk, DISTURBANCES["a gap"]))
        assert_matches_predict(session, shrunk, at="2024-02-24")


def test_the_point_forecast_is_a_second_output_on_request(defaults, tmp_path, capsys):
    predictor = defaults.predictor("dlinear", "numpy")
    assert [each.name for each in exported(defaults, "dlinear", tmp_path).get_outputs()] == ["forecast"]
    assert ("--point" in capsys.readouterr().err) == (predictor.recipe.point == "mean")
    session = exported(defaults, "dlinear", tmp_path, "--point")
    assert [each.name for each in session.get_outputs()] == ["forecast", "point"]
    assert_matches_predict(session, predictor)


@pytest.mark.parametrize("label", ["lstm", "each"])
def test_a_folder_of_format_1_matches_with_its_damping(label, tmp_path):
    run = crosscast.load(shutil.copytree(Path(__file__).parents[1] / "runs" / "format_1", tmp_path / "run"))
    predictor = run.predictor(label, "numpy")
    assert_matches_predict(exported(run, label, tmp_path), predictor)

    parts = dict(predictor.model.parts)
    span, first = next(iter(parts.items()))
    parts[span] = Bundle(first.facts | {"damping": {"": 0.4, "1": 0.4}}, first.arrays)
    damped = replace(predictor, model=replace(predictor.model, parts=parts))
    assert not np.allclose(damped.predict()["forecast"], predictor.predict()["forecast"])
    assert_matches_predict(in_onnxruntime(damped), damped)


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
            table[each["name"]]
            .fillna("(blank)")
            .map({name: code for code, name in enumerate(each["categories"])})
            if each["categories"]
            else table[each["name"]]
            for each in facts[role]
        ]
        return np.column_stack(coded).astype(float)[None]

    day = table["day"].dt
    phases = {"week": (day.day_of_week - 3) % 7 / 7, "year": (day.day_of_year - 1) / (365 + day.is_leap_year)}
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


def test_only_an_earlier_export_is_replaced(variants, tmp_path):
    import onnx

    file, arguments = tmp_path / "net.onnx", ["export", str(variants.folder), "--out"]
    assert execute([*arguments, str(file)]) == execute([*arguments, str(file), "--point"]) == 0
    model = onnx.load(file)
    assert [each.name for each in model.graph.output] == ["forecast", "point"]
    model.producer_name = "pytorch"
    onnx.save(model, file)
    assert execute([*arguments, str(file)]) == 2
    assert onnx.load(file).producer_name == "pytorch"


class Unportable(Network):
    """It trains on torch and predicts on NumPy, but not through portable operations alone."""

    def __init__(self, task, *, fault: str = "batch"):
        self.layer, self.fault = Linear(task.lookback, task.horizon), fault

    def __call__(self, context, batch):
        output = self.layer(context, batch.history[..., 0])[..., None, None]
        return output.swapaxes(2, 3) if self.fault == "method" else output / output.shape[0]


def test_a_network_that_does_not_trace_faithfully_is_never_written(tmp_path, monkeypatch):
    from crosscast_onnx.exporting import to_onnx

    # A run refuses such a network, but its code may change after the run.
    monkeypatch.setattr("crosscast.models.limits.try_network", lambda network, task: None)
    entries = [{"name": Unportable, "label": fault, "fault": fault} for fault in ("method", "batch")]
    run = crosscast.run(experiment(entries, executor="inline"), shop(), out=tmp_path, report=False)
    with pytest.raises(UserError, match=r"beyond `context\.ops`.*swapaxes"):
        to_onnx(run.predictor("method"))
    with pytest.raises(JobError, match="differs from `runexp predict`"):
        to_onnx(run.predictor("batch"))


def step_of(rule):
    class Step(Postprocessor):
        def apply(self, forecast, history):
            return forecast.map(lambda values: rule(values, history))

    return Step(Bundle())


def test_a_plugins_step_is_traced(networks):
    cap = step_of(
        lambda values, history: np.minimum(values, history.recent_mean(history.values, 5)[..., None])
    )
    plain = networks.predictor("lstm", "numpy")
    capped = with_step(plain, "cap", cap)
    assert (capped.predict()["forecast"] < plain.predict()["forecast"]).any()
    assert_matches_predict(in_onnxruntime(capped), capped)


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        (lambda values, history: np.sort(values, axis=1), "numpy.sort has no ONNX form"),
        (lambda values, history: values if values.min() > 0 else -values, "branches"),
        (lambda values, history: np.asarray(values), "needs an array's values"),
        (lambda values, history: np.maximum(values, 0, out=values), "in place"),
        (lambda values, history: values * ("store 1" in history.names), "by_series"),
    ],
)
def test_a_step_that_cannot_be_traced_is_refused_by_name(networks, rule, cause):
    with pytest.raises(UserError, match=f'step "mine" cannot be traced: .*{cause}.*runexp predict'):
        in_onnxruntime(with_step(networks.predictor("lstm", "numpy"), "mine", step_of(rule)))


def traced(function, *arrays):
    """The function's results in onnxruntime, from a graph that was traced with other lengths."""
    from onnxruntime import InferenceSession

    from crosscast_onnx.graph import TRACED_BATCH, TRACED_TIME, Graph

    graph, feeds = Graph(), {f"input{place}": each for place, each in enumerate(arrays)}
    axes = [("batch", TRACED_BATCH), ("time", TRACED_TIME)]
    results = function(*(graph.input(name, x.dtype, [*axes, x.shape[2]], "") for name, x in feeds.items()))
    model = graph.model({f"output{place}": (each, "") for place, each in enumerate(results)})
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    return InferenceSession(model.SerializeToString()).run(None, feeds)


def assert_traces(function, *arrays):
    with np.errstate(all="ignore"):
        for found, expected in zip(traced(function, *arrays), function(*arrays), strict=True):
            np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-6, strict=True)


def test_the_traced_screening_finds_the_same_at_every_row(networks):
    """Each series alone in NumPy, so that the shortcuts which a graph cannot take are taken there."""
    from crosscast_onnx.stacks import TracedSeries

    grid, random = networks.data.grid, np.random.default_rng(0)
    values = random.poisson(random.choice([0.3, 5, 500], (60, 1, 1)), (60, 450, 1)).astype(float)
    values[random.random(values.shape) < 0.03] = np.nan
    for series, change in zip(values, cycle(DISTURBANCES.values()), strict=False):
        change(series[: random.integers(60, 450), 0])

    def findings(stack):
        blankings, level_change, stuck = find_outliers(stack)
        return [*(flags for each in blankings for flags in each), level_change, stuck]

    found = traced(lambda x: findings(TracedSeries(x, grid)), values)
    expected = zip(*(findings(SeriesStack(each[None], grid)) for each in values), strict=True)
    for marks, rows in zip(found, expected, strict=True):
        assert marks.any()
        np.testing.assert_array_equal(marks, np.concatenate(rows))


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64, bool])
def test_elementwise_functions_agree_with_numpy(dtype):
    from crosscast_onnx.functions import ON_FLAGS, UFUNCS

    numbers = {"f": [-2.5, -1, 0.3, 0.5, 3, np.nan], "i": [-7, -2, 1, 3], "b": [0, 1]}[np.dtype(dtype).kind]
    a, b = (each[..., None] for each in np.meshgrid(*[np.array(numbers, dtype)] * 2))
    code = np.dtype(dtype).char
    for function in [*ON_FLAGS, np.equal, np.not_equal, np.less] if dtype is bool else UFUNCS:
        suits = dtype is np.int64 or any(each.startswith(code) for each in function.types)
        if suits and function is not np.matmul:
            second = abs(b) if function is np.power else b
            assert_traces(lambda *x, f=function: [f(*x[: f.nin])], a, second)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_reductions_indexing_and_mixed_types_agree_with_numpy():
    def formulas(x):
        reductions = np.sum, np.nansum, np.mean, np.nanmean, np.std, np.nanstd, np.count_nonzero
        for each in *reductions, np.max, np.min, np.nanmax, np.nanmin, np.any, np.all, np.fmax.reduce:
            yield each(x, axis=1, keepdims=True)
        for each in np.maximum, np.fmin, np.add:
            yield each.accumulate(x, axis=1)
        yield from (
            np.nan_to_num(x / 0),
            np.isfinite(x / 0),
            x.clip(-1, x[:, :1]),
            x.round(1),
            np.diff(x, axis=1),
        )
        yield from (
            np.where(x > 0, 1, -1) * 0.5,
            np.where(x > 0, x < 1, x < -1),
            (x > 0) * x,
            (x > 0).sum(1) / 2,
        )
        yield from (np.full_like(x, 2), np.stack([x, -x], 2), np.isclose(x, x + 1e-9), x[:, ::-2, [1, 0]])

    values = np.random.default_rng(0).normal(size=(4, 9, 2))
    values[0, 3], values[1, :, 0] = np.nan, np.nan
    assert_traces(formulas, values)


def test_telemetry_is_off_before_onnxruntime_is_imported(networks, tmp_path, monkeypatch):
    from crosscast_onnx.exporting import to_onnx

    (tmp_path / "onnxruntime.py").write_text(
        "import os\nraise ImportError(f\"disabled: {os.environ.get('ORT_DISABLE_TELEMETRY')}\")\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "onnxruntime", raising=False)
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    with pytest.raises(ImportError, match="disabled: 1"):
        to_onnx(networks.predictor("lstm", "numpy"))
