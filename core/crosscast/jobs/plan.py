"""From an experiment and its data to the list of jobs, with every check that can precede training."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from crosscast.arrays import Ints, spread_out
from crosscast.dataset import Dataset
from crosscast.errors import UserError
from crosscast.experiment.presets import combine, complete
from crosscast.experiment.schema import Experiment, ModelEntry
from crosscast.features.evidence import Evidence
from crosscast.forecast.finishing import foreseeable
from crosscast.jobs import importance
from crosscast.jobs.executor import Call, Send
from crosscast.jobs.job import Job
from crosscast.jobs.resources import BASELINES, Resources
from crosscast.metrics import Metric
from crosscast.metrics.choices import choose_metrics
from crosscast.models.kinds import is_neutral, native_backend
from crosscast.models.limits import check_forecasts_fit
from crosscast.models.recipe import Recipe
from crosscast.models.settle import Settler
from crosscast.notes import log
from crosscast.plugins import Plugins
from crosscast.split import Fold, make_folds
from crosscast.windows.origins import scored_origins

MOST_BLIND_STEPS = 10_000
"""A horizon may be longer than the data, but not longer than this as well."""
MOST_CALIBRATION_ORIGINS = 10_000
FITTED_SERIES, FITTED_ORIGINS = 20, 300


@dataclass(frozen=True, eq=False)
class Plan:
    experiment: Experiment
    """With every default filled in."""
    data: Dataset
    """With a horizon of rows after each series' last observation."""
    folds: list[Fold]
    metrics: dict[str, Metric]
    jobs: list[Job]


def make_plan(
    experiment: Experiment,
    data: Dataset,
    plugins: Plugins,
    resources: Resources,
    folds: list[Fold] | None = None,
) -> Plan:
    """`folds` replace the experiment's split, and need data that already has its horizon of last rows."""
    horizon, longest = experiment.window.horizon, int((data.observed[1] - data.starts).max())
    if horizon > max(longest, MOST_BLIND_STEPS):
        problem = f"too little data: {horizon:,} steps, and the longest series has {longest:,}."
        raise UserError(problem, "window.horizon")
    data = data.extended(horizon)
    folds = folds or make_folds(data, experiment, plugins)
    metrics = choose_metrics(experiment, data, folds[0], plugins)
    evidence = [Evidence(data, fold) for fold in folds]
    entries = _with_baselines(experiment.model, seasonal=evidence[0].season > 1)
    experiment = experiment.model_copy(update={"metrics": list(metrics), "model": entries})
    origins = [_origins(experiment, data, fold) for fold in folds]
    devices: dict[str, list[str]] = {"none": ["cpu"]}
    jobs, filled = [], []
    for index, entry in enumerate(entries):
        settled = [
            _recipes(entry, f"model.{index}", Settler(experiment, each, plugins), resources)
            for each in evidence
        ]
        for backend, recipe in settled[0].items():
            if backend not in devices:
                devices[backend] = resources.devices(backend, experiment.device)
            seeds = experiment.seed[:1] if recipe.deterministic else experiment.seed
            for device, seed, number in product(devices[backend], seeds, range(len(folds))):
                wanted = _wanted(
                    data, settled[number][backend], origins[number], final=number == len(folds) - 1
                )
                if experiment.report.importance and importance.covariates_used(settled[number][backend]):
                    wanted |= importance.sampled_origins(wanted["test"], recipe)
                place = (backend, device, seed, number, folds[number], wanted, metrics)
                jobs.append(
                    Job(settled[number][backend], *place, resources.backends.get(backend), resources.threads)
                )
        filled.append(_filled(entry, recipe, experiment))
    if len(devices) == 1 and resources.backends:  # no job asked, but an absent device is always an error
        resources.devices(next(iter(resources.backends)), experiment.device)
    if experiment.report.importance and not any(importance.PART in job.origins for job in jobs):
        log.warning(
            "report.importance has nothing to measure: it needs a test part and a model with covariates."
        )
    update = {
        "model": filled,
        "backend": list(resources.backends) or None,
        "features": combine(experiment.features, None),
        "training": combine(experiment.training, None),
    }
    return Plan(experiment.model_copy(update=update), data, folds, metrics, jobs)


def _with_baselines(entries: list[ModelEntry], seasonal: bool) -> list[ModelEntry]:
    present = {entry.name for entry in entries if entry.title == entry.name}
    entries = [
        *entries,
        *(
            ModelEntry.model_validate({"name": name})
            for name in BASELINES[: 1 + seasonal]
            if name not in present
        ),
    ]
    titles = [entry.title for entry in entries]
    for index, title in enumerate(titles):
        if title in titles[index + 1 :]:
            raise UserError(f'two models are called "{title}". Give one another `label`.', f"model.{index}")
    return entries


def _origins(experiment: Experiment, data: Dataset, fold: Fold) -> dict[str, Ints]:
    horizon = experiment.window.horizon
    origins = {"test": scored_origins(data, fold.test, horizon, experiment.window.stride)}
    if experiment.split.test != 0 and not len(origins["test"]):
        steps = int((fold.test_stop - fold.test_start).max())
        problem = f"the test part has {steps:,} steps, and no window of horizon {horizon:,} to score."
        fix = "Enlarge split.test, or shorten window.horizon."
        raise UserError(f"too little data: {problem} {fix}", "split.test")
    check_forecasts_fit(len(origins["test"]), horizon, len(data.targets), len(experiment.levels))
    if experiment.levels:
        origins["validation"] = spread_out(
            scored_origins(data, fold.validation, horizon), MOST_CALIBRATION_ORIGINS
        )
        if not len(origins["validation"]):
            raise UserError(
                "quantiles are calibrated on validation rows, and there is not a horizon of them.",
                "split.validation",
            )
    # For the report: the fit at the end of the training rows of the first few series.
    start = np.maximum(
        fold.train_start, fold.validation_start - min(FITTED_ORIGINS * horizon, 10 * FITTED_ORIGINS)
    )
    start[FITTED_SERIES:] = fold.validation_start[FITTED_SERIES:]
    start += (fold.validation_start - start) % horizon
    return origins | {"train": scored_origins(data, (start, fold.validation_start), horizon, horizon)}


def _wanted(data: Dataset, recipe: Recipe, origins: dict[str, Ints], final: bool) -> dict[str, Ints]:
    wanted = {part: rows for part, rows in origins.items() if part != "train" or (final and recipe.training)}
    if final:
        wanted["future"] = foreseeable(data, data.observed[1] - 1, recipe.horizon, recipe.future_covariates)
    return wanted


def _recipes(entry: ModelEntry, key: str, settler: Settler, resources: Resources) -> dict[str, Recipe]:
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


def _filled(entry: ModelEntry, recipe: Recipe, experiment: Experiment) -> ModelEntry:
    settings = entry if recipe.baseline else complete(entry, experiment)
    return ModelEntry(**(dict(settings) | recipe.options))
