"""Which backends a model entry runs on, and its recipe for each."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from crosscast.abilities import Statistic, is_neutral, native_backend
from crosscast.dataset import Dataset
from crosscast.errors import UserError
from crosscast.execute.executor import Call, Send
from crosscast.execute.resources import Resources
from crosscast.experiment.schema import Experiment, ModelEntry
from crosscast.features.evidence import Evidence
from crosscast.models.recipe import Recipe
from crosscast.models.resolve import Resolver
from crosscast.plugins import Plugins
from crosscast.plugins.registry import Catalog
from crosscast.split import Fold


def recipes_by_backend(
    entry: ModelEntry, key: str, resolver: Resolver, resources: Resources
) -> dict[str | None, Recipe]:
    """The entry's recipe for each backend that it runs on; for None if it needs none."""
    catalog = resolver.plugins["model"]
    item = catalog.get(entry.name, f"{key}.name")
    if isinstance(item, type) and is_neutral(item):
        recipe = resolver.resolve(entry, item, key)
        if not recipe.needs_backend:
            return {None: recipe}
        resources.require_backend(entry.title)
        if recipe.framework and list(resources.backends) != [recipe.framework]:
            problem = f'"{entry.title}" has a member that needs {recipe.framework}'
            raise UserError(
                f"{problem}, and a job uses one framework. Set `backend: {recipe.framework}`.", key
            )
        return dict.fromkeys(resources.backends, recipe)
    native: Any = (
        {native_backend(item, resolver.plugins["backend"].offers): item} if isinstance(item, type) else item
    )
    if not isinstance(native, Mapping) or None in native:
        raise UserError(
            f'"{entry.name}" is not a Network, a SeriesModel, a torch module or a Keras model.', key
        )
    usable = [backend for backend in resources.backends if backend in native]
    if not usable:
        raise UserError(f'"{entry.name}" is written for {" and ".join(native)}. Add that to `backend`.', key)
    if len(usable) < len(resources.backends):
        resolver.notes.append(f"{entry.title} is written for {' and '.join(native)}, and runs only there.")
    # Looking at a native class imports its framework, which is done where that framework lives.
    recipes: dict[str | None, Recipe] = {}
    losses = resolver.plugins["loss"]
    for backend in usable:
        settings = resolver.experiment, resolver.evidence.fold, resolver.point, losses
        argument = *settings, entry, native[backend], key
        data = resolver.evidence.data
        call = Call(key, _resolve, data, argument, backend, threads=resources.threads, opens_device=False)
        recipe, notes = resources.executor.ask(call)
        if recipe.training and recipe.training.objective.plugin:
            recipe = recipe.with_loss(losses.get(recipe.training.objective.loss))
        recipes[backend] = replace(recipe, model=native[backend])
        resolver.notes.extend(notes)
    return recipes


def _resolve(
    data: Dataset, argument: tuple[Experiment, Fold, Statistic, Catalog, ModelEntry, Any, str], send: Send
) -> tuple[Recipe, list[str]]:
    experiment, fold, point, losses, entry, item, key = argument
    resolver = Resolver(experiment, Evidence(data, fold), Plugins(), point, losses=losses)
    # A class from a --plugin file cannot be sent back by name.
    return replace(resolver.resolve(entry, item, key).with_loss(None), model=None), resolver.notes
