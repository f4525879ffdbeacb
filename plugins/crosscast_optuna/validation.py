"""Where trials are run and scored: the data cut off before the first test row, so that none can be seen."""

import copy
from dataclasses import astuple, dataclass, replace
from functools import cached_property

import numpy as np
from crosscast.forecast.calibration import Calibration
from crosscast.forecast.finishing import finish

from crosscast.arrays import Floats
from crosscast.dataset import Dataset
from crosscast.errors import UserError
from crosscast.evaluate.division import MOST_SERIES_PER_CALL
from crosscast.evaluate.job import Job
from crosscast.evaluate.plan import make_plan
from crosscast.execute.executor import Call
from crosscast.execute.resources import Resources
from crosscast.experiment.loading import ExperimentSource
from crosscast.experiment.schema import Experiment
from crosscast.forecast.scoring import Targets
from crosscast.metrics import Metric
from crosscast.metrics.choices import choose_metrics
from crosscast.plugins import Plugins
from crosscast.split import Fold, make_folds
from crosscast.windows.origins import scored_origins
from crosscast_optuna.trial import Trial, run_trial


@dataclass(frozen=True, eq=False)
class ValidationSplit:
    data: Dataset
    fold: Fold
    targets: Targets
    experiment: Experiment
    plugins: Plugins

    @classmethod
    def cut(cls, experiment: Experiment, whole: Dataset, plugins: Plugins) -> "ValidationSplit":
        """Of several folds it takes the first, because later ones train on earlier ones' test rows."""
        window = experiment.window
        whole = whole.extended(window.horizon)
        first = make_folds(whole, experiment, plugins)[0]
        kept = np.flatnonzero(first.test_start > whole.observed[0])
        data = whole.slices(kept, whole.starts[kept], first.test_start[kept]).extended(window.horizon)
        start, middle, stop, _ = (rows[kept] - whole.starts[kept] + data.starts for rows in astuple(first))
        fold = Fold(start, middle, stop, stop)
        origins = scored_origins(data, fold.validation, window.horizon, window.stride)
        if not len(origins):
            problem = "trials are scored on validation rows, and there is not a horizon of them."
            raise UserError(problem, "split.validation")
        return cls(data, fold, Targets(data, fold, origins, window.horizon), experiment, plugins)

    @cached_property
    def metrics(self) -> dict[str, Metric]:
        return choose_metrics(self.experiment, self.data, self.fold, self.plugins)

    @property
    def metric(self) -> str:
        """The one that is searched."""
        return next(iter(self.metrics))

    @property
    def sign(self) -> int:
        return 1 if self.metrics[self.metric].better == "lower" else -1

    def job(self, source: ExperimentSource, label: str, resources: Resources) -> Job:
        source = narrowed(source, label)
        with source.locating():
            job = make_plan(source.experiment, self.data, self.plugins, resources, [self.fold]).jobs[0]
        return replace(job, origins={"validation": self.targets.origins})

    def call(self, key: str, job: Job, bars: list[float]) -> Call:
        series, jobs = len(self.data.series), [job]
        if job.recipe.per_series and series > MOST_SERIES_PER_CALL:
            starts = range(0, series, MOST_SERIES_PER_CALL)
            parts = (job.part(self.data, slice(at, min(at + MOST_SERIES_PER_CALL, series))) for at in starts)
            jobs = [part for part in parts if len(part.origins["validation"])]
        # Each epoch reports the loss and then the point metrics, so there is no pruning on a quantile metric.
        column = 1 if not self.metrics[self.metric].needs_quantiles else None
        trial = Trial(jobs, column if job.recipe.training else None, self.sign, bars)
        framework = job.recipe.framework if job.backend == "none" else job.backend
        return Call(key, run_trial, self.data, trial, framework, job.device, job.threads)

    def score(self, raw: Floats) -> float:
        origins, levels = self.targets.origins, self.experiment.levels
        calibration = Calibration.fit(self.data, origins, raw, levels) if levels else None
        forecast = finish(self.data, origins, raw, calibration)
        return self.targets.score(forecast, levels, {"": self.metrics[self.metric]})[""].overall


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
