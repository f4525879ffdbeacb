"""From an experiment and its data to the list of jobs, with every check that can precede training."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from crosscast.abilities import Abilities, is_neutral
from crosscast.arrays import ranges
from crosscast.dataset import Dataset
from crosscast.dataset.ends import Outlook
from crosscast.dataset.hierarchy import Hierarchy
from crosscast.errors import UserError, some
from crosscast.evaluate.job import Job
from crosscast.evaluate.origins import choose_stride, count_pretrained_origins, fold_origins
from crosscast.evaluate.recipes import recipes_by_backend
from crosscast.execute.resources import Placement, Resources
from crosscast.experiment.presets import combine, complete
from crosscast.experiment.schema import Experiment, ModelEntry
from crosscast.features.evidence import Evidence
from crosscast.features.screening import SPIKES, ScreenedData
from crosscast.forecast.baselines import Baseline
from crosscast.metrics import Metric
from crosscast.metrics.choices import choose_metrics, choose_point
from crosscast.models.losses import check_loss_names
from crosscast.models.recipe import Recipe
from crosscast.models.resolve import Resolver
from crosscast.models.unused import refuse_unused_by_all
from crosscast.notes import Notes
from crosscast.plugins import Plugins
from crosscast.plugins.options import with_plugin_settings
from crosscast.split import Fold
from crosscast.split.folds import make_folds
from crosscast.split.shared_dates import common_cutoff, cut_at

if TYPE_CHECKING:
    from crosscast.evaluate.groups import Groups

MOST_BLIND_STEPS = 10_000
"""A horizon may be longer than the data, but not longer than this as well."""


@dataclass(frozen=True, eq=False)
class Plan:
    experiment: Experiment
    """With every default filled in."""
    data: ScreenedData
    outlook: Outlook
    folds: list[Fold]
    metrics: dict[str, Metric]
    jobs: list[Job]
    hierarchy: Hierarchy | None
    groups: list[Groups]
    kept: Dataset
    """The data as the run keeps it: without the usual values that complete its plan."""


def screened(data: Dataset, horizon: int, by: str) -> ScreenedData:
    """The data as a plan needs it, with rows for the forecast. `by` is `split.by`."""
    return ScreenedData.in_local_time(outlook_of(data, horizon, by).data)


def outlook_of(data: Dataset, horizon: int, by: str) -> Outlook:
    longest = int((data.observed[1] - data.starts).max())
    if horizon > max(longest, MOST_BLIND_STEPS):
        problem = f"too little data: {horizon:,} steps, and the longest series has {longest:,}."
        raise UserError(problem, "window.horizon")
    return Outlook.of(data, horizon, by)


def make_plan(
    experiment: Experiment,
    data: ScreenedData,
    plugins: Plugins,
    resources: Resources,
    notes: Notes,
    folds: list[Fold] | None = None,
) -> Plan:
    """`folds` replace the experiment's split."""
    # These need pandas, which a command must not wait for before it starts its workers.
    from crosscast.evaluate.groups import groups_of
    from crosscast.evaluate.hierarchies import aligned, hierarchy_of

    experiment = with_plugin_settings(experiment, plugins)
    check_loss_names(experiment, plugins["loss"])
    horizon, groups = experiment.window.horizon, list(groups_of(experiment, data.raw))
    if (longest := max(experiment.totals, default=0)) > horizon:
        raise UserError(
            f"a total of {longest:,} steps needs a window.horizon as long, not {horizon:,}.", "totals"
        )
    hierarchy = hierarchy_of(experiment, data.raw)
    given = folds or make_folds(data.raw, experiment, plugins)
    learning, folds = map(list, zip(*(_kept_apart(data.raw, each, notes) for each in given), strict=True))
    if experiment.split.test == "auto" and all(np.array_equal(*each.test) for each in folds):
        notes.add("There are too few rows to set a test part aside, so the forecast could not be tested.")
    if experiment.split.method == "holdout":
        notes.extend(_rows_after_the_test(data.raw, given[-1]))
    evidence = [Evidence(data.before(fold.validation_start, SPIKES), fold) for fold in learning]
    experiment, metrics = _with_metrics(experiment, data.raw, evidence[0], plugins)
    assert experiment.point != "auto"
    backends, costly = tuple(resources.backends), count_pretrained_origins(experiment, data.raw, folds)
    resolvers = [Resolver(experiment, each, plugins, experiment.point, backends, costly) for each in evidence]
    _refuse_unused_settings(experiment, plugins)
    entries = _with_baselines(experiment.model, resolvers[0].baselines)
    resolved = [
        [recipes_by_backend(entry, f"model.{index}", each, resources) for each in resolvers]
        for index, entry in enumerate(entries)
    ]
    pretrained = any(each.framework for recipes in resolved for each in recipes[0].values())
    experiment = _with_stride(experiment, data.raw, folds, pretrained, notes)

    first = next(iter(metrics.values()))
    origins = [fold_origins(experiment, data.raw, *each, first) for each in zip(folds, learning, strict=True)]
    if hierarchy:
        origins = [aligned(*each, hierarchy, horizon) for each in zip(origins, folds, learning, strict=True)]
    outlook = Outlook.of(data.raw, horizon, experiment.split.by)
    assert outlook.data is data.raw, "the data must come from `screened`"
    origins[-1] = replace(origins[-1], future=outlook.origins)
    placements: dict[str | None, list[Placement]] = {None: [Placement()]}
    jobs, filled = [], []
    for entry, recipes in zip(entries, resolved, strict=True):
        for backend, recipe in recipes[0].items():
            if backend and backend not in placements:
                placements[backend] = resources.placements(backend, experiment.device)
            seeds = experiment.seed[:1] if recipe.deterministic else experiment.seed
            for (device, gpus), seed, number in product(placements[backend], seeds, range(len(folds))):
                own = recipes[number][backend]
                job = Job(
                    own,
                    folds[number],
                    origins[number],
                    metrics,
                    dict(_postprocessors(own, plugins)),
                    learning[number],
                    catch_up=experiment.split.catch_up,
                    final=number == len(folds) - 1,
                    fold_number=number,
                    seed=seed,
                    backend=backend,
                    backend_class=resources.backends.get(backend or ""),
                    device=device,
                    gpus=gpus,
                    threads=resources.threads,
                    totals=tuple(sorted(experiment.totals)),
                    hierarchy=hierarchy.levels if hierarchy else (),
                )
                jobs.append(job)
        filled.append(_filled(entry, recipe, experiment))
    notes.extend(note for each in resolvers for note in each.notes)
    notes.extend(_unlike_devices(placements))
    if len(placements) == 1 and resources.backends:  # no job asked, but an absent device is always an error
        named = [each for each in experiment.device if each != "auto"]
        resources.placements(next(iter(resources.backends)), named)
    if experiment.report.importance and not any(
        len(job.origins.test) and job.recipe.covariates() for job in jobs
    ):
        notes.add(
            "report.importance has nothing to measure: it needs a test part and a model with covariates."
        )

    update = {
        "model": filled,
        "backend": list(resources.backends) or None,
        "features": combine(experiment.features, None),
        "training": combine(experiment.training, None),
    }
    return Plan(
        experiment.model_copy(update=update), data, outlook, folds, metrics, jobs, hierarchy, groups, data.raw
    )


def _unlike_devices(placements: dict[str | None, list[Placement]]) -> Iterator[str]:
    on_gpu = {name: any(each.gpus for each in own) for name, own in placements.items() if name}
    found, missed = (" and ".join(name for name in on_gpu if on_gpu[name] == side) for side in (True, False))
    if found and missed:
        yield (
            f"{found} trains on a GPU, but {missed} finds none and trains on the CPU, so their times cannot "
            'be compared. Set `device: cpu`, or see "Both frameworks on a GPU" in docs/frameworks.md.'
        )


def _rows_after_the_test(data: Dataset, fold: Fold) -> Iterator[str]:
    if len(longer := np.flatnonzero(fold.test_stop < data.observed[1])):
        last = data.steps[fold.test_stop[fold.test_stop > data.starts] - 1].max(keepdims=True)
        names = some(f'"{data.series[each]}"' for each in longer)
        yield (
            f"The test ends at {data.grid.times(last).astype(str)[0]}, because only {len(longer):,} of "
            f"{len(data.series):,} series have later rows: {names}. Those rows are not scored, "
            "but the forecast uses them."
        )


def _kept_apart(data: Dataset, fold: Fold, notes: Notes) -> tuple[Fold, Fold]:
    """The fold to learn from, and the fold to test on."""
    if (cutoff := common_cutoff(data, fold)) is None:
        return fold, fold
    learning, tested = cut_at(data, fold, cutoff)
    time = data.grid.times(np.array([cutoff])).astype(str)[0]
    note = (
        "These series move together but are tested at different times, so one could reveal another. "
        f"The scored models learn only from rows before {time}."
    )
    if dropped := np.count_nonzero(tested.test_stop < fold.test_stop):
        note += f" {dropped:,} series whose test starts earlier are not scored."
    notes.add(note)
    return learning, replace(
        tested, validation_start=np.minimum(learning.validation_start, tested.test_start)
    )


def _with_metrics(
    experiment: Experiment, data: Dataset, evidence: Evidence, plugins: Plugins
) -> tuple[Experiment, dict[str, Metric]]:
    """And with its point forecast decided."""
    point = choose_point(experiment, plugins, lambda: evidence.median_misses_total(experiment.window.horizon))
    reaches_zero = bool((data.values[ranges(*evidence.fold.train)] <= 0).any())
    metrics = choose_metrics(experiment, data, point, reaches_zero, plugins)
    return experiment.model_copy(update={"point": point, "metrics": list(metrics)}), metrics


def _with_stride(
    experiment: Experiment, data: Dataset, folds: list[Fold], pretrained: bool, notes: Notes
) -> Experiment:
    if experiment.window.stride != "auto":
        return experiment
    stride = choose_stride(data, folds, experiment.window.horizon, pretrained)
    if stride != 1:
        large = "large" + " for a pretrained model" * pretrained
        notes.add(f"The test is {large}, so its origins are {stride} steps apart. `stride: 1` scores all.")
    return experiment.model_copy(update={"window": experiment.window.model_copy(update={"stride": stride})})


def _refuse_unused_settings(experiment: Experiment, plugins: Plugins) -> None:
    items = [
        plugins["model"].get(each.name, f"model.{index}.name") for index, each in enumerate(experiment.model)
    ]
    abilities = [Abilities.of(each) if is_neutral(each) else Abilities() for each in items]
    refuse_unused_by_all(experiment, [each for each in abilities if not each.baseline])


def _postprocessors(recipe: Recipe, plugins: Plugins) -> Iterator[tuple[str, Any]]:
    for name in dict.fromkeys(name for each in recipe.tree() for name in each.postprocess):
        yield name, plugins["postprocessor"].get(name, "postprocess")


def _with_baselines(entries: list[ModelEntry], baselines: tuple[Baseline, ...]) -> list[ModelEntry]:
    present = {(entry.name, entry.title) for entry in entries}
    standard = (ModelEntry.model_validate(each.entry) for each in baselines)
    entries = [*entries, *(each for each in standard if (each.name, each.title) not in present)]
    titles = [entry.title for entry in entries]
    for index, title in enumerate(titles):
        if title in titles[index + 1 :]:
            raise UserError(f'two models are called "{title}". Give one another `label`.', f"model.{index}")
    return entries


def _filled(entry: ModelEntry, recipe: Recipe, experiment: Experiment) -> ModelEntry:
    settings = entry if recipe.baseline else complete(entry, experiment)
    return ModelEntry(**(dict(settings) | recipe.options))
