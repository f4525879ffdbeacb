"""What follows a job's post-processing, across series and across steps: reconciliation, and totals."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from crosscast.dataset.hierarchy import Hierarchy
from crosscast.evaluate.job import Job
from crosscast.features.screening import ScreenedData
from crosscast.forecast.forecast import Forecast
from crosscast.forecast.postprocess import Steps
from crosscast.forecast.reconciliation import BOTTOM_UP, Reconciliation, without_incomplete
from crosscast.forecast.scoring import Score, score
from crosscast.forecast.totals import TotalTargets, fit_total, total_of
from crosscast.models.fitted import FittedModel


class Total(NamedTuple):
    targets: TotalTargets
    test: Forecast
    scores: Mapping[str, Score]
    future: Forecast | None


class Finishing:
    """All its forecasts are in real rows."""

    def __init__(self, job: Job, data: ScreenedData, hierarchy: Hierarchy | None) -> None:
        self.job, self.data, self.hierarchy = job, data, hierarchy
        self.reconciliation: Reconciliation | None = None
        self._totals: dict[int, Steps] = {}

    def fit(self, validation_forecast: Callable[[], Forecast | None]) -> None:
        job = self.job
        forecast = validation_forecast() if job.weighs_levels or (job.totals and job.recipe.levels) else None
        validation = job.validation_set(job.view(self.data), forecast, None, [])
        if self.hierarchy and forecast and job.weighs_levels:
            own = forecast.at(np.intersect1d(forecast.origins, job.origins.aligned))
            actual = validation.targets(own).actual()
            self.reconciliation = Reconciliation.fit(own, actual, self.hierarchy, job.recipe.bounds)
        elif self.hierarchy:
            self.reconciliation = Reconciliation.by(BOTTOM_UP, job.recipe.bounds)
        self._totals = {steps: fit_total(validation, steps) for steps in job.totals}

    def reconciled(self, forecast: Forecast) -> Forecast:
        if not (self.hierarchy and self.reconciliation):
            return forecast
        return self.reconciliation.apply(forecast, self.hierarchy)

    def future(self, forecast: Forecast | None) -> Forecast | None:
        if forecast and self.hierarchy:
            forecast = without_incomplete(forecast, self.hierarchy, self.job.origins.future)
        return forecast and self.reconciled(forecast)

    def totals(self, test: Forecast, future: Forecast | None) -> dict[int, Total]:
        job, found = self.job, {}
        for steps, fitted in self._totals.items():
            targets = TotalTargets(self.data.raw, job.fold, test.origins, steps)
            tested = total_of(test, job.view(self.data), steps, fitted)
            ahead = future and total_of(future, job.view(self.data, scored=False), steps, fitted)
            found[steps] = Total(targets, tested, score(tested, targets, job.metrics), ahead)
        return found

    def model(self, model: FittedModel) -> FittedModel:
        return replace(model, reconciliation=self.reconciliation, totals=self._totals)
