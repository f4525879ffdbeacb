"""Runs a fitted model: on NumPy here, or in a worker if it needs a framework."""

from collections.abc import Mapping
from typing import Any

from crosscast.arrays import Ints
from crosscast.evaluate.routes import Route
from crosscast.execute.backends import open_backend
from crosscast.execute.executor import Call, InlineExecutor, Send, threads_each
from crosscast.execute.resources import FORWARD_ONLY
from crosscast.features.screening import ScreenedData
from crosscast.forecast.forecast import Forecast
from crosscast.models.fitted import FittedModel

# Below this many multiplications, NumPy is done before a framework has been imported.
NUMPY_WORK = 3e10


def quickest_backend(fitted: FittedModel, backends: Mapping[str, Any], route: Route) -> str | None:
    work = 0.0
    for model in (each for each in fitted.tree() if each.recipe.training):
        (first, stop), state = next(iter(model.parts.items()))
        recipe = model.recipe
        size = sum(array.size for array in state.arrays.values()) / (stop - first if recipe.per_series else 1)
        passes = route.lengths if recipe.recursive else -(-route.lengths // recipe.horizon)
        work += size * recipe.lookback * passes.sum()
    if FORWARD_ONLY in backends and work < NUMPY_WORK:
        return FORWARD_ONLY
    return next(iter(backends), None)


def run_model(
    model: FittedModel,
    series: tuple[str, ...],
    backend: tuple[str | None, Any],
    data: ScreenedData,
    requests: dict[int, Ints],
) -> tuple[dict[int, Forecast], str]:
    """Its forecasts by their number of steps, and the device. `backend` is a name and a class."""
    name, backend_class = backend
    imported = next((each.framework for each in model.recipe.tree() if each.framework), None)
    framework = imported if name in (None, FORWARD_ONLY) else name
    if framework:
        from crosscast.execute.local import LocalExecutor
    with LocalExecutor() if framework else InlineExecutor() as executor:
        argument = model, backend_class, requests, series
        return executor.ask(Call("predict", _forecast, data, argument, framework, "auto", threads_each(1)))


def _forecast(
    data: ScreenedData, argument: tuple[FittedModel, Any, dict[int, Ints], tuple[str, ...]], send: Send
) -> tuple[dict[int, Forecast], str]:
    model, backend_class, requests, series = argument
    backend = open_backend(backend_class, "auto", threads_each(1)) if backend_class else None
    made = {
        steps: model.forecast(data, origins, steps, backend, series) for steps, origins in requests.items()
    }
    return made, backend.device if backend else "cpu"
