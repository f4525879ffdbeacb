"""Jobs in the rows that models read, and their forecasts back in real steps."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from crosscast.evaluate.job import Job, Origins, Request
from crosscast.evaluate.routes import ModelView, Route
from crosscast.features.screening import ScreenedData
from crosscast.forecast.forecast import Forecast
from crosscast.windows.origins import foreseeable

TEST, FUTURE = "test", "future"


class Translation:
    def __init__(self, data: ScreenedData, jobs: Sequence[Job]) -> None:
        horizons = {job.origins: job.recipe.horizon for job in jobs}
        self._routes = {origins: _routes(data, origins, horizon) for origins, horizon in horizons.items()}
        routes = [route for each in self._routes.values() for route in each.values()]
        self.view = view = ModelView(data, routes, max(horizons.values(), default=0))
        # Jobs that share their origins must go on doing so, or they would not share their models.
        moved = {each: each.map(lambda rows: np.unique(view.origins(rows))) for each in horizons}
        self._real = {moved[each]: each for each in horizons}
        self.jobs = {
            job: replace(
                job, fold=view.fold(job.fold), learning=view.fold(job.learning), origins=moved[job.origins]
            )
            for job in jobs
        }
        """For each job, the one that is run."""

    def requests(self, job: Job) -> dict[str, Request]:
        """For a job that is run, or a member of one."""
        routes, horizon = self._routes[self._real[job.origins]], job.recipe.horizon
        requests = {
            _name(TEST, length, horizon): Request(origins, length, future=False)
            for length, origins in self.view.requests(routes[TEST]).items()
            if length > horizon
        }
        if job.final:
            route = routes[FUTURE]
            ready = foreseeable(self.view.real, route.origins, horizon, job.recipe.covariates("future"))
            for length, origins in self.view.requests(route.only(ready)).items():
                requests[_name(FUTURE, length, horizon)] = Request(origins, length, future=True)
        return requests

    def forecast(self, job: Job, kind: str, made: Callable[[str], Forecast | None]) -> Forecast | None:
        """From the job's origins of that kind, given the forecasts that were `made` for it by name."""
        route = self._routes[job.origins][kind]
        return self.view.wanted(route, lambda length: made(_name(kind, length, route.horizon)))


def _routes(data: ScreenedData, origins: Origins, horizon: int) -> dict[str, Route]:
    latest = data.raw.observed[1][data.raw.series_of(origins.future)] - 1
    return {
        TEST: Route.of(data, origins.test, origins.test, horizon, horizon),
        FUTURE: Route.of(data, origins.future, latest, horizon, horizon),
        "validation": Route.within_horizon(origins.validation, horizon),
        "fitted": Route.within_horizon(origins.fitted, horizon),
    }


def _name(kind: str, length: int, horizon: int) -> str:
    return kind if length == horizon else f"{kind}-{length}"
