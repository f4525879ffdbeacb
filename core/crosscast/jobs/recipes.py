"""Which backends a model entry runs on, and its recipe for each."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from crosscast.dataset import Dataset
from crosscast.errors import UserError
from crosscast.experiment.schema import Experiment, ModelEntry
from crosscast.features.evidence import Evidence
from crosscast.jobs.executor import Call, Send
from crosscast.jobs.resources import Resources
from crosscast.models.kinds import is_neutral, native_backend
from crosscast.models.recipe import Recipe
from crosscast.models.settle import Settler
from crosscast.notes import log
from crosscast.plugins import Plugins
from crosscast.split import Fold


def recipes_by_backend(
    entry: ModelEntry, key: str, settler: Settler, resources: Resources
) -> dict[str, Recipe]:
    """The entry's recipe for each backend that it runs on."""
    catalog = settler.plugins["model"]
    item = catalog.get(entry.name, f"{key}.name")
    if isinstance(item, type) and is_neutral(item):
        recipe = settler.settle(entry, item, key)
        if not recipe.needs_backend:
            return {"none": recipe}
        resources.require_backend(entry.title)
        if recipe.framework and list(resources.backends) != [recipe.framework]:
            problem = f'"{entry.title}" has a member that needs {recipe.framework}'
            raise UserError(
                f"{problem}, and a job uses one framework. Set `backend: {recipe.framework}`.", key
            )
        return dict.fromkeys(resources.backends, recipe)
    native: Any = (
        {native_backend(item, settler.plugins["backend"].offers): item} if isinstance(item, type) else item
    )
    if not isinstance(native, Mapping) or None in native:
        raise UserError(
            f'"{entry.name}" is not a Network, a SeriesModel, a torch module or a Keras model.', key
        )
    usable = [backend for backend in resources.backends if backend in native]
    if not usable:
        raise UserError(f'"{entry.name}" is written for {" and ".join(native)}. Add that to `backend`.', key)
    if len(usable) < len(resources.backends):
        log.warning("%s is written for %s, and runs only there.", entry.title, " and ".join(native))
    # Looking at a native class imports its framework, which is done where that framework lives.
    settled = {
        backend: resources.executor.ask(
            Call(
                key,
                _settle,
                settler.evidence.data,
                (settler.experiment, settler.evidence.fold, entry, native[backend], key),
                backend,
                threads=resources.threads,
            )
        )
        for backend in usable
    }
    return {backend: replace(recipe, model=native[backend]) for backend, recipe in settled.items()}


def _settle(data: Dataset, argument: tuple[Experiment, Fold, ModelEntry, Any, str], send: Send) -> Recipe:
    experiment, fold, entry, item, key = argument
    recipe = Settler(experiment, Evidence(data, fold), Plugins()).settle(entry, item, key)
    return replace(recipe, model=None)  # a class from a --plugin file cannot be sent back by name
