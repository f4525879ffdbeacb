"""Forecasts from a saved model, on new rows and on any backend."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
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
from crosscast.jobs.resources import FORWARD_ONLY, training_backends
from crosscast.models.kinds import build_model, is_neutral
from crosscast.models.recipe import Recipe
from crosscast.notes import log
from crosscast.plugins import Plugins
from crosscast.plugins.options import checked_options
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
        job = _choose_job(run, model, backend, seed)
        folder = run.folder / MODELS / Path(str(job.saved)).name
        saved = SavedModel.read(folder)
        recipe = _with_classes(saved.recipe, run.plugins, job.backend)
        names = _usable_backends(recipe, job, backend, run.plugins)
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
        if step > data.steps[stop - 1].max():
            log.warning("The data ends before %s, so the forecast starts from its last observation.", at)
        if self.saved.last_step is not None and step < self.saved.last_step:
            until = data.grid.times(np.array([self.saved.last_step])).astype(str)[0]
            log.warning("%s learnt from data up to %s, so this is no test of it.", self.job.model, until)
        return origins[begun]

    def _ready(self, data: Dataset, origins: Ints, horizon: int) -> Ints:
        needed = self.recipe.future_covariates
        ready = foreseeable(data, origins, horizon, needed)
        if len(ready) < len(origins):
            lacking = some(np.array(data.series)[data.series_of(np.setdiff1d(origins, ready))])
            problem = f"{self.job.model} needs {some(needed, 6)} for the next {horizon} steps of {lacking}"
            if not len(ready):
                raise UserError(
                    f"{problem}. Pass them with --data, as rows with a blank target; see future.csv."
                )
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


def _choose_job(run: "Run", model: str | None, backend: str | None, seed: int | None) -> JobRecord:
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


def _with_classes(recipe: Recipe, plugins: Plugins, backend: str) -> Recipe:
    if recipe.name not in plugins["model"].offers:
        raise UserError(
            f'this run needs the model "{recipe.name}". Install its plugin, or pass it with --plugin.'
        )
    item = plugins["model"].get(recipe.name)
    members = tuple(_with_classes(each, plugins, backend) for each in recipe.members)
    model = item[backend] if isinstance(item, Mapping) else item
    if isinstance(model, type):  # JSON has no tuples or paths, and the installed class may have changed
        recipe = replace(recipe, options=checked_options(model, recipe.options, f"model.{recipe.label}"))
    return replace(recipe, model=model, members=members)


def _usable_backends(recipe: Recipe, job: JobRecord, asked: str | None, plugins: Plugins) -> list[str]:
    if asked:
        plugins["backend"].offer(asked)
    if job.backend == "none":
        return []
    if not all(isinstance(each.model, type) and is_neutral(each.model) for each in (recipe, *recipe.members)):
        if asked not in (None, job.backend):
            raise UserError(f'"{job.model}" is a native {job.backend} model, and cannot run on {asked}.')
        return [job.backend]
    return [asked] if asked else [*training_backends(plugins)[:1], FORWARD_ONLY]
