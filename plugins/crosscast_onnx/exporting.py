"""Chooses a run's network, builds its graph, and checks the graph against `predict` before anyone uses it."""

import os
from importlib.util import find_spec
from typing import Any

import numpy as np
import onnx

from crosscast import Run
from crosscast.arrays import Floats, Ints, finite_mean, spread_out
from crosscast.dataset import Dataset
from crosscast.errors import JobError, UserError, install_hint, some
from crosscast.forecast import Forecast
from crosscast.interface.export import NeuralModel, NumpyBackend, Predictor, ScreenedData
from crosscast.models import Recipe
from crosscast.nn import Network
from crosscast.plugins import log
from crosscast_onnx.feeds import declare_inputs, inputs_at, trained_series
from crosscast_onnx.forecasting import Tracer
from crosscast_onnx.graph import Graph
from crosscast_onnx.metadata import describe
from crosscast_onnx.ops import OnnxOps

TOLERANCE = 1e-4
CHECKED_SERIES = 8
MOST_BYTES = 2_000_000_000  # a little under what one protocol buffer holds


def choose_network(run: Run, model: str | None, seed: int | None) -> Predictor:
    """The named model, or else the best one that can be exported."""
    if run.experiment.hierarchy:
        raise UserError(
            "an exported file forecasts each series alone, so it cannot reconcile a hierarchy. "
            "Train without `hierarchy` to export, or use `runexp predict`."
        )
    saved = {job.model: job for job in run.manifest.jobs if job.saved}
    names = {entry.title: entry.name for entry in run.experiment.model}
    ranked = [label for label in dict.fromkeys(run.leaderboard["model"]) if label in saved]
    models = run.plugins["model"]

    def is_network(label: str) -> bool:
        if names[label] not in models.offers:
            return True  # loading it will say which plugin is missing
        item = models.get(names[label])
        return isinstance(item, type) and issubclass(item, Network)

    def exportable(label: str) -> bool:
        return is_network(label) and not _obstacle(run.saved_model(saved[label]).recipe)

    if model is None:
        model = next(filter(exportable, ranked), None) or next(filter(is_network, ranked), None)
        if model is None:
            raise UserError(
                f"{run.folder} holds no network outside an ensemble, and only those can be exported. "
                "Add one to the experiment, such as `model: [auto, lstm]`."
            )
        log.info("Exporting %s, the best network of this run. Choose another with --model.", model)
    elif model in saved and not is_network(model):
        others = some(filter(exportable, ranked), 6)
        raise UserError(
            f'"{model}" cannot be exported: only networks written on crosscast.nn can. '
            + (f"In this run: {others}." if others else "Forecast from it with `runexp predict`.")
        )
    predictor = run.predictor(model, seed=seed)
    if obstacle := _obstacle(predictor.recipe):
        raise UserError(f'"{model}" cannot be exported: {obstacle}, or forecast with `runexp predict`.')
    return predictor


def _obstacle(recipe: Recipe) -> str | None:
    """Why a network cannot be exported, and the way round it."""
    if recipe.joint:
        return "it reads all series at once, and a file forecasts each alone. Train with `scope: global`"
    if recipe.training and recipe.training.objective.distribution:
        return "ONNX has no quantile function for its distribution. Train with `loss: huber` or `mse`"
    return None


def to_onnx(predictor: Predictor, point: bool = False) -> onnx.ModelProto:
    """`point` adds the point forecast as a second output."""
    recipe, parts, graph = predictor.recipe, _loaded_parts(predictor), Graph()
    tracer = Tracer(OnnxOps(graph), parts, predictor.data, declare_inputs(graph, predictor))
    outputs = _outputs(tracer.forecast(predictor.model.steps), point)
    about = {3: "[batch, horizon, targets]", 4: "[batch, horizon, targets, quantiles]"}
    model = graph.model(
        {
            name: (each.astype(np.float64), f"{about[each.ndim]} in original units.")
            for name, each in outputs.items()
        }
    )
    describe(model, predictor, tracer.layout.reach)
    _check(model, predictor, point)
    if recipe.levels and recipe.point == "mean" and not point:
        log.warning("The file gives quantiles, and this model's point forecast is a mean. --point adds it.")
    return model


def _outputs(forecast: Forecast, point: bool) -> dict[str, Any]:
    main = forecast.point if forecast.quantiles is None else forecast.quantiles
    return {"forecast": main, "point": forecast.point} if point else {"forecast": main}


def _loaded_parts(predictor: Predictor) -> list[NeuralModel]:
    states = list(predictor.model.parts.values())
    size = sum(array.nbytes for state in states for array in state.arrays.values())
    if size > MOST_BYTES:
        raise UserError(f"the weights take {size / 1e9:.1f} GB, and one ONNX file holds at most 2.")
    parts = []
    for state in states:
        model = NeuralModel(predictor.recipe, NumpyBackend())
        try:
            model.load(state)
        except KeyError as error:
            raise UserError(f"the run folder is damaged: {predictor.job.saved} lacks {error}.") from None
        parts += [model] if model.series else []
    return parts


def _check(model: onnx.ModelProto, predictor: Predictor, point: bool) -> None:
    """So that a graph that would mislead is never written."""
    if not find_spec("onnxruntime"):
        raise UserError(f"exporting needs onnxruntime, which is not installed. {install_hint('onnx')}")
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # before the import, which would start it
    import onnxruntime  # type: ignore[import-untyped]

    onnxruntime.disable_telemetry_events()  # Windows' own tracing ignores that variable
    problem, samples = f'"{predictor.recipe.label}" was not exported', _samples(predictor)
    feeds = [inputs_at(predictor, *each) for each in samples]
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
        results = [session.run(None, each) for each in feeds]
    except Exception as error:  # onnxruntime's errors share no other base
        raise JobError(f"{problem}: onnxruntime cannot run its graph: {error}") from None
    for (data, origins), inputs, found in zip(samples, feeds, results, strict=True):
        visible = ScreenedData.of(data.hidden_from(origins + 1))
        forecast = predictor.model.forecast(
            visible, origins, predictor.recipe.horizon, NumpyBackend(), predictor.series
        )
        for output, expected in zip(found, _outputs(forecast, point).values(), strict=True):
            if not (gap := _gap(output, expected, inputs["history"])) <= TOLERANCE:
                raise JobError(f"{problem}: its graph differs from `runexp predict` by {gap:.1e} (relative).")


def _samples(predictor: Predictor) -> list[tuple[Dataset, Ints]]:
    """The last window of a few series; and an earlier one alone, in case a length was traced as fixed."""
    places = np.flatnonzero(np.isin(predictor.data.series, trained_series(predictor)))
    data = predictor.data.select(spread_out(places, CHECKED_SERIES))
    first, stop = data.observed
    origins = np.maximum(stop - 1 - predictor.recipe.horizon, first)
    return [(data, origins), (data.select(np.array([0])), (first[:1] + origins[:1]) // 2)]


def _gap(found: Floats, expected: Floats, history: Floats) -> float:
    """The largest difference, as a share of the size of the series."""
    if found.shape != expected.shape:
        return np.inf
    found, expected = (each.reshape(*each.shape[:3], -1) for each in (found, expected))
    size = np.abs(expected) + finite_mean(np.abs(history), 1)[:, None, :, None]
    return float(np.max(np.abs(found - expected) / np.fmax(size, 1)))
