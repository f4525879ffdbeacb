"""Forecasts from a saved model, on new rows and on any backend."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd

from crosscast.arrays import Floats, Ints
from crosscast.bundle import Bundle
from crosscast.dataset import Dataset
from crosscast.errors import UserError, some, suggest
from crosscast.experiment.loading import paths_or_frame
from crosscast.experiment.schema import DataSettings
from crosscast.forecast.finishing import check_finite, finish, foreseeable
from crosscast.forecast.table import forecast_table
from crosscast.jobs.executor import Call, InlineExecutor, Send, threads_each
from crosscast.jobs.job import open_backend
from crosscast.jobs.resources import FORWARD_ONLY
from crosscast.models.kinds import build_model
from crosscast.models.recipe import Recipe
from crosscast.notes import log
from crosscast.plugins import Plugins
from crosscast.runs.choosing import choose_job, usable_backends, with_classes
from crosscast.runs.files import read_bundle
from crosscast.runs.manifest import JobRecord
from crosscast.runs.saved_model import MODELS, SavedModel, part_stem

if TYPE_CHECKING:
    from crosscast.runs.run import Run

Data: TypeAlias = pd.DataFrame | str | Path | Sequence[str | Path] | None

MOST_HORIZON = 100_000
# Below this many multiplications, NumPy is done before a framework has been imported.
NUMPY_WORK = 3e10


@dataclass(frozen=True, eq=False)
class Predictor:
    """It needs nothing more from its folder."""

    job: JobRecord
    saved: SavedModel
    recipe: Recipe
    """The saved one, with the installed classes of its models."""
    parts: list[Bundle]
    data: Dataset
    settings: DataSettings
    backends: dict[str, Any]
    """Those that it may run on, by name. With NumPy among them, the size of the work decides."""

    @classmethod
    def from_run(cls, run: "Run", model: str | None, backend: str | None, seed: int | None) -> "Predictor":
        job = choose_job(run, model, backend, seed)
        folder = run.folder / MODELS / Path(str(job.saved)).name
        saved = SavedModel.read(folder)
        recipe = with_classes(saved.recipe, run.plugins, job.backend)
        names = usable_backends(recipe, job, backend, run.plugins)
        backends = {name: run.plugins["backend"].offer(name).item for name in names}
        parts = [read_bundle(part_stem(folder, part)) for part in saved.parts]
        return cls(job, saved, recipe, parts, run.data, run.experiment.data, backends)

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
        backend = self._backend(origins, horizon)
        framework = self.recipe.framework if backend in ("none", FORWARD_ONLY) else backend
        call = Call(
            "predict",
            _forecast,
            dataset,
            (self, backend, origins, horizon),
            framework,
            "auto",
            threads_each(1),
        )
        if framework:
            from crosscast.jobs.local import LocalExecutor
        with LocalExecutor() if framework else InlineExecutor() as executor:
            raw, device, notes = executor.ask(call)
        for note in notes:
            log.warning("%s", note)
        labels = {
            "model": self.job.model,
            "backend": backend,
            "device": device,
            "seed": self.job.seed,
            "fold": self.job.fold,
        }
        forecast = finish(dataset, origins, raw, self.saved.calibration)
        return forecast_table(labels, dataset, origins, forecast, self.recipe.levels).to_pandas()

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
        if self.saved.last_step is not None and step < self.saved.last_step:
            until = data.grid.times(np.array([self.saved.last_step])).astype(str)[0]
            log.warning("%s learnt from data up to %s, so this is no test of it.", self.job.model, until)
        return origins[begun]

    def _ready(self, data: Dataset, origins: Ints, horizon: int) -> Ints:
        needed = self.recipe.future_covariates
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

    def _backend(self, origins: Ints, horizon: int) -> str:
        size: float = sum(array.size for array in self.parts[0].arrays.values())
        size /= self.saved.parts[0][1] if self.recipe.per_series else 1
        work = size * len(origins) * self.recipe.lookback * (horizon if self.recipe.recursive else 1)
        if FORWARD_ONLY in self.backends and work < NUMPY_WORK:
            return FORWARD_ONLY
        return next(iter(self.backends), "none")


def _forecast(
    data: Dataset, argument: tuple[Predictor, str, Ints, int], send: Send
) -> tuple[Floats, str, list[str]]:
    predictor, name, origins, horizon = argument
    backend = open_backend(predictor.backends[name], "auto", threads_each(1)) if name != "none" else None
    # A series that is new goes to the first part, which gives it the model's fallback.
    home = {
        series: part
        for part, bounds in enumerate(predictor.saved.parts)
        for series in predictor.data.series[slice(*bounds)]
    }
    owners = data.series_of(origins)
    parts = np.array([home.get(data.series[each], 0) for each in owners])
    result: dict[int, Floats] = {}
    notes = []
    for part in np.unique(parts):
        model = build_model(predictor.recipe, backend)
        model.load(predictor.parts[part])
        series = owners[parts == part]
        own = data.select(series)
        rows = origins[parts == part] - data.starts[series] + own.starts
        result.update(zip(series, model.forecast(own.hidden_from(rows + 1), rows, horizon), strict=True))
        notes += model.notes
    forecast = np.stack([result[each] for each in owners]).astype(np.float64)
    check_finite(data, origins, forecast)
    return forecast, backend.device if backend else "cpu", notes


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
