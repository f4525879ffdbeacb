"""Which of a run's saved models is meant, its installed class, and the backends that can run it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from crosscast.errors import UserError, suggest
from crosscast.jobs.resources import FORWARD_ONLY, training_backends
from crosscast.models.kinds import is_neutral
from crosscast.models.recipe import Recipe
from crosscast.notes import log
from crosscast.plugins import Plugins
from crosscast.plugins.options import checked_options
from crosscast.runs.manifest import JobRecord

if TYPE_CHECKING:
    from crosscast.runs.run import Run


def choose_job(run: "Run", model: str | None, backend: str | None, seed: int | None) -> JobRecord:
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


def with_classes(recipe: Recipe, plugins: Plugins, backend: str) -> Recipe:
    if recipe.name not in plugins["model"].offers:
        raise UserError(
            f'this run needs the model "{recipe.name}". Install its plugin, or pass it with --plugin.'
        )
    item = plugins["model"].get(recipe.name)
    members = tuple(with_classes(each, plugins, backend) for each in recipe.members)
    model = item[backend] if isinstance(item, Mapping) else item
    if isinstance(model, type):  # JSON has no tuples or paths, and the installed class may have changed
        recipe = replace(recipe, options=checked_options(model, recipe.options, f"model.{recipe.label}"))
    return replace(recipe, model=model, members=members)


def usable_backends(recipe: Recipe, job: JobRecord, asked: str | None, plugins: Plugins) -> list[str]:
    if asked:
        plugins["backend"].offer(asked)
    if job.backend == "none":
        return []
    if not all(isinstance(each.model, type) and is_neutral(each.model) for each in (recipe, *recipe.members)):
        if asked not in (None, job.backend):
            raise UserError(f'"{job.model}" is a native {job.backend} model, and cannot run on {asked}.')
        return [job.backend]
    return [asked] if asked else [*training_backends(plugins)[:1], FORWARD_ONLY]
