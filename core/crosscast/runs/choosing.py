"""Which of a run's saved models is meant, its installed classes, and the backends that can run it."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from crosscast.abilities import is_neutral
from crosscast.errors import UserError, suggest
from crosscast.execute.resources import FORWARD_ONLY, training_backends
from crosscast.models.fitted import FittedModel
from crosscast.models.recipe import Recipe
from crosscast.notes import log
from crosscast.plugins import Plugins
from crosscast.plugins.options import checked_options
from crosscast.store.manifest import JobRecord
from crosscast.store.saved_run import SavedRun


def choose_job(run: SavedRun, model: str | None, backend: str | None, seed: int | None) -> JobRecord:
    saved = [job for job in run.manifest.jobs if job.saved]
    labels = [job.model for job in saved]
    if model is None:
        model = next(each for each in run.leaderboard["model"] if each in labels)
        log.info("Forecasting with %s, which leads this run. Choose another with --model.", model)
    if model not in labels:
        raise UserError(f'no saved model "{model}" in {run.folder}. {suggest(model, labels)}')
    jobs = [job for job in saved if job.model == model and seed in (None, job.seed)]
    if not jobs:
        raise UserError(f'"{model}" was not trained with seed {seed}.')
    return next((job for job in jobs if job.backend == backend), jobs[0])


def open_model(run: SavedRun, job: JobRecord) -> FittedModel:
    with_class = partial(_with_class, plugins=run.plugins, backend=job.backend)
    return run.saved_model(job).restored(with_class, partial(_needed, run.plugins, "postprocessor"))


def usable_backends(recipe: Recipe, job: JobRecord, asked: str | None, plugins: Plugins) -> dict[str, Any]:
    """Each one's class, or a reference to it, by name."""
    if asked:
        plugins["backend"].offer(asked)
    if not recipe.needs_backend:
        return {}
    if all(is_neutral(each.model) for each in recipe.tree()):
        names = [asked] if asked else [*training_backends(plugins)[:1], FORWARD_ONLY]
    elif asked in (None, job.backend):
        names = [job.backend]
    else:
        raise UserError(f'"{job.model}" is a native {job.backend} model, and cannot run on {asked}.')
    return {name: plugins["backend"].offer(name).item for name in names}


def _needed(plugins: Plugins, kind: str, name: str) -> Any:
    if name not in plugins[kind].offers:
        raise UserError(f'this run needs the {kind} "{name}". Install its plugin, or pass it with --plugin.')
    return plugins[kind].get(name)


def _with_class(recipe: Recipe, plugins: Plugins, backend: str) -> Recipe:
    item = _needed(plugins, "model", recipe.name)
    model = item[backend] if isinstance(item, Mapping) else item
    if isinstance(model, type):  # JSON has no tuples or paths, and the installed class may have changed
        recipe = replace(recipe, options=checked_options(model, recipe.options, f"model.{recipe.label}"))
    if recipe.training and recipe.training.objective.distribution:  # any other loss is only for training
        recipe = recipe.with_loss(_needed(plugins, "loss", recipe.training.objective.loss))
    return replace(recipe, model=model)
