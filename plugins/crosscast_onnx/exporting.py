"""Chooses a run's network, builds its graph, and checks the graph against `predict` before anyone uses it."""

from importlib.util import find_spec

import numpy as np
import onnx
from crosscast.forecast.finishing import finish

from crosscast.arrays import spread_out
from crosscast.errors import JobError, UserError, install_hint, some
from crosscast.models.neural import NeuralModel
from crosscast.nn.network import Network
from crosscast.notes import log
from crosscast.runs.predictor import Predictor
from crosscast.runs.run import Run
from crosscast.train.numpy_backend import NumpyBackend
from crosscast_onnx.feeds import Feeds, inputs_at
from crosscast_onnx.forecasting import Tracer
from crosscast_onnx.graph import Graph
from crosscast_onnx.metadata import describe
from crosscast_onnx.ops import OnnxOps

TOLERANCE = 1e-4
CHECKED_SERIES = 8
MOST_BYTES = 2_000_000_000  # a little under what one protocol buffer holds


def choose_network(run: Run, model: str | None, seed: int | None) -> Predictor:
    """The named model, or else the best one that can be exported."""
    saved = {job.model for job in run.manifest.jobs if job.saved}
    names = {entry.title: entry.name for entry in run.experiment.model}
    ranked = [label for label in dict.fromkeys(run.leaderboard["model"]) if label in saved]
    models = run.plugins["model"]

    def exportable(label: str) -> bool:
        if names[label] not in models.offers:
            return True  # loading it will say which plugin is missing
        item = models.get(names[label])
        return isinstance(item, type) and issubclass(item, Network)

    if model is None:
        model = next(filter(exportable, ranked), None)
        if model is None:
            raise UserError(f"{run.folder} holds no network, and only networks can be exported.")
        log.info("Exporting %s, the best network of this run. Choose another with --model.", model)
    elif model in saved and not exportable(model):
        others = some(filter(exportable, ranked), 6)
        raise UserError(
            f'"{model}" cannot be exported: only networks written on crosscast.nn can. '
            + (f"In this run: {others}." if others else "Forecast from it with `runexp predict`.")
        )
    return run.predictor(model, seed=seed)


def to_onnx(predictor: Predictor) -> onnx.ModelProto:
    recipe, parts = predictor.recipe, _loaded_parts(predictor)
    graph = Graph()
    tracer = Tracer(OnnxOps(graph), parts, predictor.data, Feeds.declare(graph, recipe))
    try:
        forecast = tracer.forecast(predictor.saved.calibration)
    except (TypeError, AttributeError, ValueError, onnx.shape_inference.InferenceError) as error:
        raise UserError(
            f'"{recipe.label}" cannot be exported, because it goes beyond `context.ops`: {error}'
        ) from None
    axes = "[batch, horizon, targets, quantiles]" if recipe.levels else "[batch, horizon, targets]"
    model = graph.model(
        forecast if recipe.levels else forecast[..., 0], "forecast", f"{axes} in original units."
    )
    describe(model, predictor, tracer.layout.reach)
    _check(model, predictor, parts[0])
    return model


def _loaded_parts(predictor: Predictor) -> list[NeuralModel]:
    size = sum(array.nbytes for part in predictor.parts for array in part.arrays.values())
    if size > MOST_BYTES:
        raise UserError(f"the weights take {size / 1e9:.1f} GB, and one ONNX file holds at most 2.")
    parts = []
    for saved in predictor.parts:
        model = NeuralModel(predictor.recipe, NumpyBackend())
        try:
            model.load(saved)
        except KeyError as error:
            raise UserError(f"the run folder is damaged: {predictor.job.saved} lacks {error}.") from None
        parts += [model] if model.series else []
    return parts


def _check(model: onnx.ModelProto, predictor: Predictor, part: NeuralModel) -> None:
    """On the last window of a few series, so that a graph that would mislead is never written."""
    if not find_spec("onnxruntime"):
        raise UserError(f"exporting needs onnxruntime, which is not installed. {install_hint('onnx')}")
    import onnxruntime  # type: ignore[import-untyped]

    onnxruntime.disable_telemetry_events()
    places = np.flatnonzero(np.isin(predictor.data.series, part.series))
    data, horizon = predictor.data.select(spread_out(places, CHECKED_SERIES)), predictor.recipe.horizon
    origins = np.maximum(data.observed[1] - 1 - horizon, data.observed[0])
    raw = part.forecast(data.hidden_from(origins + 1), origins, horizon)
    expected = finish(data, origins, raw, predictor.saved.calibration)
    inputs = inputs_at(predictor, data, origins)
    problem = f'"{predictor.recipe.label}" was not exported'
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
        found = session.run(None, inputs)[0].reshape(expected.shape)
    except Exception as error:  # onnxruntime's errors share no other base
        raise JobError(f"{problem}: onnxruntime cannot run its graph: {error}") from None
    size = np.abs(expected) + np.nanmean(np.abs(inputs["history"]), axis=1)[:, None, :, None]
    gap = np.max(np.abs(found - expected) / np.fmax(size, 1))
    if not gap <= TOLERANCE:
        raise JobError(f"{problem}: its graph differs from `runexp predict` by {gap:.1e} (relative).")
