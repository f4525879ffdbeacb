"""From an experiment and its data to the list of jobs, with every check that can precede training."""

from dataclasses import dataclass
from itertools import product

from crosscast.dataset import Dataset
from crosscast.errors import UserError
from crosscast.experiment.presets import combine, complete
from crosscast.experiment.schema import Experiment, ModelEntry
from crosscast.features.evidence import Evidence
from crosscast.jobs import importance
from crosscast.jobs.job import Job
from crosscast.jobs.origins import fold_origins, wanted_origins
from crosscast.jobs.recipes import recipes_by_backend
from crosscast.jobs.resources import BASELINES, Resources
from crosscast.metrics import Metric
from crosscast.metrics.choices import choose_metrics
from crosscast.models.recipe import Recipe
from crosscast.models.settle import Settler
from crosscast.notes import log
from crosscast.plugins import Plugins
from crosscast.split import Fold, make_folds

MOST_BLIND_STEPS = 10_000
"""A horizon may be longer than the data, but not longer than this as well."""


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
    origins = [fold_origins(experiment, data, fold) for fold in folds]
    devices: dict[str, list[str]] = {"none": ["cpu"]}
    jobs, filled = [], []
    for index, entry in enumerate(entries):
        settled = [
            recipes_by_backend(entry, f"model.{index}", Settler(experiment, each, plugins), resources)
            for each in evidence
        ]
        for backend, recipe in settled[0].items():
            if backend not in devices:
                devices[backend] = resources.devices(backend, experiment.device)
            seeds = experiment.seed[:1] if recipe.deterministic else experiment.seed
            for device, seed, number in product(devices[backend], seeds, range(len(folds))):
                wanted = wanted_origins(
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


def _filled(entry: ModelEntry, recipe: Recipe, experiment: Experiment) -> ModelEntry:
    settings = entry if recipe.baseline else complete(entry, experiment)
    return ModelEntry(**(dict(settings) | recipe.options))
