"""Where trials are run and scored: the data cut off before the first test row, so that none can be seen."""

import copy
from dataclasses import dataclass, replace

import numpy as np

from crosscast import Experiment
from crosscast.arrays import Ints
from crosscast.errors import UserError
from crosscast.interface.backtests import (
    Job,
    NoNotes,
    Resources,
    ScreenedData,
    make_folds,
    make_plan,
    scored_origins,
    screened,
)
from crosscast.interface.executors import Call
from crosscast.interface.experiments import ExperimentSource, combine, read_dataset
from crosscast.plugins import Plugins
from crosscast.split import Fold
from crosscast_optuna.trial import Trial, run_trial


@dataclass(frozen=True, eq=False)
class ValidationSplit:
    data: ScreenedData
    fold: Fold
    origins: Ints
    """Those that every trial is scored from."""
    experiment: Experiment
    """With the point forecast, metrics and stride of the final run."""
    metric: str
    """The one that is searched."""
    better: str
    plugins: Plugins

    @classmethod
    def cut(cls, experiment: Experiment, plugins: Plugins, resources: Resources) -> ValidationSplit:
        """Of several folds it takes the first, because later ones train on earlier ones' test rows."""
        horizon, by = experiment.window.horizon, experiment.split.by
        whole = screened(read_dataset(experiment.data, plugins, None).dataset, horizon, by)
        # The final run's plan, with only the baselines. What it decides follows from the training rows.
        folds = make_folds(whole.raw, experiment, plugins)
        plan = make_plan(
            experiment.model_copy(update={"model": []}), whole, plugins, resources, NoNotes(), folds
        )
        first, raw = plan.jobs[0].learning, whole.raw
        kept = np.flatnonzero(first.test_start > raw.observed[0])
        data = screened(raw.slices(kept, raw.starts[kept], first.test_start[kept]), horizon, by)
        start, middle, stop, _ = (rows[kept] - raw.starts[kept] + data.raw.starts for rows in first.bounds)
        fold = Fold(start, middle, stop, stop)
        origins = scored_origins(data.raw, fold.validation, horizon, int(plan.experiment.window.stride))
        if not len(origins):
            problem = "trials are scored on validation rows, and there is not a horizon of them."
            raise UserError(problem, "split.validation")
        name, metric = next(iter(plan.metrics.items()))
        resolved = plan.experiment.model_copy(update={"model": experiment.model})
        return cls(data, fold, origins, resolved, name, metric.better, plugins)

    @property
    def scoring(self) -> dict[str, object]:
        """The settings, by dotted key, that no trial may decide for itself."""
        experiment = self.experiment
        return {
            "point": experiment.point,
            "metrics": experiment.metrics,
            "window.stride": experiment.window.stride,
        }

    def job(self, source: ExperimentSource, label: str, resources: Resources) -> Job:
        others = [each for each in source.experiment.model if each.title != label]
        source = narrowed(source, label)
        for key, value in self.scoring.items():
            source.set(key, value)

        def planned(experiment: Experiment) -> Job:
            return make_plan(experiment, self.data, self.plugins, resources, NoNotes(), [self.fold]).jobs[0]

        alone = source.experiment
        with source.locating():
            try:
                job = planned(alone)
            except UserError as error:
                # A general setting that this model cannot use is allowed if another model can.
                if not (others and (error.key or "").startswith("features.")):
                    raise
                job = planned(alone.model_copy(update={"model": [*alone.model, *others]}))
        origins = replace(job.origins, validation=np.union1d(job.origins.validation, self.origins))
        return replace(job, origins=origins, validate=True, final=False)

    def call(self, key: str, job: Job, thresholds: list[float]) -> Call:
        # Not by the trial's own setting, which may be searched: all must be scored on the same values.
        entry = next(each for each in self.experiment.model if each.title == job.recipe.label)
        skip_spikes = combine(self.experiment.features, entry.features).outliers != "none"
        trial = Trial(job, self.origins, skip_spikes, thresholds)
        return job.call(key, run_trial, self.data, trial)


def narrowed(source: ExperimentSource, label: str) -> ExperimentSource:
    """As a trial runs it: that one model, with the first backend, device and seed, and no test part."""
    experiment, source = source.experiment, copy.deepcopy(source)
    source.keep_models([label])
    for key in ("backend", "device", "seed"):
        if values := getattr(experiment, key):
            source.set(key, values[:1])
    source.set("split.test", 0)
    source.set("split.folds", 1)
    return source
