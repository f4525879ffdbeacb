"""Forecasts from a fitted model, on new rows and on any backend."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from crosscast.arrays import Ints
from crosscast.dataset import Dataset
from crosscast.errors import UserError, some, suggest
from crosscast.evaluate.alerts import forecast_alerts, summaries
from crosscast.execute.backends import open_backend
from crosscast.execute.executor import Call, InlineExecutor, Send, threads_each
from crosscast.execute.resources import FORWARD_ONLY
from crosscast.experiment.loading import paths_or_frame
from crosscast.experiment.schema import DataSettings
from crosscast.features.screening import ScreenedData
from crosscast.forecast.forecast import Forecast
from crosscast.models.fitted import FittedModel
from crosscast.models.recipe import Recipe
from crosscast.notes import log
from crosscast.plugins import Plugins
from crosscast.runs.choosing import choose_job, open_model, usable_backends
from crosscast.store.forecast_table import forecast_table
from crosscast.store.manifest import JobRecord
from crosscast.store.saved_run import SavedRun
from crosscast.windows.origins import foreseeable

Data: TypeAlias = pd.DataFrame | str | Path | Sequence[str | Path] | None

MOST_HORIZON = 100_000
# Below this many multiplications, NumPy is done before a framework has been imported.
NUMPY_WORK = 3e10


@dataclass(frozen=True, eq=False)
class Predictor:
    """It needs nothing more from any folder."""

    job: JobRecord
    model: FittedModel
    data: Dataset
    settings: DataSettings
    backends: dict[str, Any]
    """Those that it may run on, by name. With NumPy among them, the size of the work decides."""

    @classmethod
    def from_run(cls, run: SavedRun, model: str | None, backend: str | None, seed: int | None) -> "Predictor":
        job = choose_job(run, model, backend, seed)
        fitted = open_model(run, job)
        backends = usable_backends(fitted.recipe, job, backend, run.plugins)
        return cls(job, fitted, run.data, run.experiment.data, backends)

    @property
    def recipe(self) -> Recipe:
        return self.model.recipe

    def predict(
        self,
        data: Data = None,
        *,
        at: object = None,
        horizon: int | None = None,
        series: str | Sequence[str] | None = None,
        plugins: Plugins | None = None,
    ) -> pd.DataFrame:
        horizon = self.recipe.horizon if horizon is None else horizon
        if not 1 <= horizon <= MOST_HORIZON:
            raise UserError(f"the horizon must be from 1 to {MOST_HORIZON:,}, not {horizon:,}.")
        dataset, origins = self.prepare(data, at, horizon, series, plugins)
        stops = dataset.starts.copy()
        stops[dataset.series_of(origins)] = origins + 1
        visible = ScreenedData.of(dataset.hidden_from(stops))
        backend = self._backend(origins, horizon)
        imported = next((each.framework for each in self.recipe.tree() if each.framework), None)
        framework = imported if backend in (None, FORWARD_ONLY) else backend
        argument = self.model, self.backends.get(backend or ""), origins, horizon, self.data.series
        if framework:
            from crosscast.execute.local import LocalExecutor
        with LocalExecutor() if framework else InlineExecutor() as executor:
            call = Call("predict", _forecast, visible, argument, framework, "auto", threads_each(1))
            forecast, device = executor.ask(call)

        last_step = self.data.last_step if self.model.last_step is None else self.model.last_step
        learnt = self.data.starts, self.data.rows_from(last_step + 1)
        since = dataset.rows_from(self.data.last_step + 1)
        alerts = forecast_alerts(visible, origins, since, horizon, [self.recipe], self.data, learnt)
        for note in *forecast.notes, *summaries(alerts, dataset):
            log.warning("%s", note)
        labels = self.job.labels | {"backend": backend or "none", "device": device}
        return forecast_table(labels, dataset, forecast).to_pandas()

    def prepare(
        self,
        data: Data,
        at: object,
        horizon: int,
        series: str | Sequence[str] | None,
        plugins: Plugins | None = None,
    ) -> tuple[Dataset, Ints]:
        """The rows that `predict` reads for these arguments, and the origins that it forecasts from."""
        dataset = _only(self._with_new_rows(data, plugins), series).extended(
            max(horizon, self.recipe.horizon)
        )
        return dataset, self._ready(dataset, self._origins(dataset, at), horizon)

    def _with_new_rows(self, data: Data, plugins: Plugins | None) -> Dataset:
        if data is None:
            return self.data
        from crosscast.read import read_update

        paths, frame = paths_or_frame(data)
        settings = self.settings.model_copy(update={"path": [str(Path(each).absolute()) for each in paths]})
        reading = read_update(self.data, settings, plugins or Plugins(), frame)
        log.info("%s", " ".join([reading.summary, *reading.notes]))
        return reading.dataset

    def _origins(self, data: Dataset, at: object) -> Ints:
        first, stop = data.observed
        if at is None:
            return stop - 1
        step = data.grid.last_step_until(str(at))
        origins = np.minimum(data.rows_from(step + 1), stop) - 1
        begun = origins >= first
        if not begun.any():
            raise UserError(f"there is nothing to forecast from at {at}: the data starts later.")
        if not begun.all():
            log.warning("Left out, since they start after %s: %s.", at, some(np.array(data.series)[~begun]))
        if step > data.last_step:
            log.warning("The data ends before %s, so the forecast starts from its last observation.", at)
        if self.model.last_step is not None and step < self.model.last_step:
            until = data.grid.times(np.array([self.model.last_step])).astype(str)[0]
            log.warning("%s learnt from data up to %s, so this is no test of it.", self.job.model, until)
        return origins[begun]

    def _ready(self, data: Dataset, origins: Ints, horizon: int) -> Ints:
        needed = self.recipe.covariates("future")
        ready = foreseeable(data, origins, horizon, needed)
        if len(ready) < len(origins):
            waiting = np.setdiff1d(origins, ready)
            until = data.grid.times(data.steps[waiting + horizon].max(keepdims=True)).astype(str)[0]
            problem = (
                f"{self.job.model} needs {some(needed, 6)} for the next {horizon} steps, "
                f"up to {until}, of series {some(np.array(data.series)[data.series_of(waiting)])}"
            )
            if not len(ready):
                raise UserError(f"{problem}. Pass them with --data, as rows with a blank target.")
            log.warning("%s, which are left out.", problem)
        return ready

    def _backend(self, origins: Ints, horizon: int) -> str | None:
        work = 0.0
        for model in (each for each in self.model.tree() if each.recipe.training):
            (first, stop), state = next(iter(model.parts.items()))
            recipe = model.recipe
            size = sum(array.size for array in state.arrays.values()) / (
                stop - first if recipe.per_series else 1
            )
            work += size * len(origins) * recipe.lookback * (horizon if recipe.recursive else 1)
        if FORWARD_ONLY in self.backends and work < NUMPY_WORK:
            return FORWARD_ONLY
        return next(iter(self.backends), None)


def _forecast(
    data: ScreenedData, argument: tuple[FittedModel, Any, Ints, int, tuple[str, ...]], send: Send
) -> tuple[Forecast, str]:
    model, backend_class, origins, horizon, series = argument
    backend = open_backend(backend_class, "auto", threads_each(1)) if backend_class else None
    return model.forecast(data, origins, horizon, backend, series), backend.device if backend else "cpu"


def _only(data: Dataset, series: str | Sequence[str] | None) -> Dataset:
    if series is None:
        return data
    places = {name: place for place, name in enumerate(data.series)}
    names = [str(each) for each in (series if pd.api.types.is_list_like(series) else [str(series)])]
    if not names:
        raise UserError("name at least one series, or leave `series` out to forecast them all.")
    for name in names:
        if name not in places:
            raise UserError(f'no series "{name}". {suggest(name, places)}')
    return data.select(np.unique([places[name] for name in names]))
