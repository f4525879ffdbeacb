"""Forecasts from a fitted model, on new rows and on any backend."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from crosscast.arrays import Ints
from crosscast.dataset import Dataset
from crosscast.dataset.ends import MOST_BRIDGED_STEPS, Outlook
from crosscast.dataset.hierarchy import Hierarchy
from crosscast.errors import UserError, some, suggest
from crosscast.evaluate.alerts import Alert, end_alerts, forecast_alerts, summaries
from crosscast.evaluate.hierarchies import hierarchy_of, with_aggregates
from crosscast.evaluate.routes import ModelView, Route
from crosscast.experiment.loading import paths_or_frame
from crosscast.experiment.schema import Experiment
from crosscast.features.plans import with_usual_values
from crosscast.features.screening import ScreenedData, Spikes
from crosscast.forecast.forecast import Forecast
from crosscast.forecast.reconciliation import without_incomplete
from crosscast.forecast.totals import total_of
from crosscast.models.fitted import FittedModel
from crosscast.models.recipe import Recipe
from crosscast.models.running import check_horizon
from crosscast.notes import log
from crosscast.plugins import Plugins
from crosscast.runs.choosing import choose_job, open_model, usable_backends
from crosscast.runs.forward import quickest_backend, run_model
from crosscast.runs.prediction import Prediction
from crosscast.runs.scenarios import under_scenario, with_launches
from crosscast.store.manifest import JobRecord
from crosscast.store.saved_run import SavedRun
from crosscast.windows.origins import foreseeable

if TYPE_CHECKING:
    from crosscast.read import Reading

type Data = pd.DataFrame | str | Path | Sequence[str | Path] | None
type Names = str | Sequence[str] | None

MOST_HORIZON = 100_000


class Inputs(NamedTuple):
    """What any of a run's models would forecast from."""

    outlook: Outlook
    visible: ScreenedData
    """The outlook's data, without what the forecast may not see."""
    horizon: int
    hierarchy: Hierarchy | None


class Prepared(NamedTuple):
    outlook: Outlook
    """For the series that this model can forecast."""
    visible: ScreenedData
    route: Route
    view: ModelView


@dataclass(frozen=True, eq=False)
class Predictor:
    """It needs nothing more from any folder."""

    job: JobRecord
    model: FittedModel
    data: Dataset
    """The rows so far, without aggregates."""
    series: tuple[str, ...]
    """Those that the model was fitted on."""
    experiment: Experiment
    backends: dict[str, Any]
    """Those that it may run on, by name. With NumPy among them, the size of the work decides."""
    specification: dict[str, Any] | None
    like: Mapping[str, str] = field(default_factory=dict)
    """For each launch, the series whose weights and scalers it takes."""

    @classmethod
    def from_run(
        cls, run: SavedRun, model: str | None, backend: str | None, seed: int | None, data: Dataset
    ) -> Predictor:
        job = choose_job(run, model, backend, seed)
        fitted = open_model(run, job)
        backends = usable_backends(fitted.recipe, job, backend, run.plugins)
        return cls(job, fitted, data, run.series, run.experiment, backends, run.specification)

    @property
    def recipe(self) -> Recipe:
        return self.model.recipe

    @property
    def reads_all_series(self) -> bool:
        return any(each.joint for each in self.recipe.tree())

    def predict(self, data: Data = None, **options: Any) -> pd.DataFrame:
        """The forecast of `prediction`, as a table."""
        return self.prediction(data, **options).table()

    def prediction(
        self,
        data: Data = None,
        *,
        at: object = None,
        horizon: int | None = None,
        series: Names = None,
        scenario: Names = None,
        like: Mapping[str, str] | None = None,
        paths: int = 0,
        plugins: Plugins | None = None,
    ) -> Prediction:
        horizon = self.recipe.horizon if horizon is None else horizon
        if not 1 <= horizon <= MOST_HORIZON:
            raise UserError(f"the horizon must be from 1 to {MOST_HORIZON:,}, not {horizon:,}.")
        check_horizon(self.recipe, horizon)
        own = replace(self, like={str(new): str(old) for new, old in (like or {}).items()})
        if like and self.reads_all_series:
            problem = (
                f"{self.job.model} has a place for each series that it was trained on, and none for a launch"
            )
            raise UserError(f"{problem}. Choose a model without `scope: joint`, with --model.")
        if paths:
            count = len(self.data.series) if series is None or self.reads_all_series else np.size(series)
            own = replace(own, model=self.model.drawing(paths, count * horizon))
        changes = [scenario] if isinstance(scenario, str) else list(scenario or ())
        dataset = own._completed(data, horizon, plugins, always=bool(changes))
        base = None
        if changes:
            outlook = self._outlook(dataset, at, horizon)
            rows = outlook.data.ahead(outlook.origins, horizon)
            changed = under_scenario(outlook.data, rows, changes, self.recipe)
            base, dataset = own.issue(own.inputs(dataset, at, horizon, series)), changed
        inputs = own.inputs(dataset, at, horizon, series)
        self._check_time(inputs.outlook, at, dataset.last_step)
        self._check_ready(inputs)
        prediction = replace(own.issue(inputs), base=base, alerts=self.alerts(inputs))
        if series is not None and (inputs.hierarchy or self.reads_all_series):
            prediction = prediction.select(_places(inputs.outlook.data, series))
        for note in *prediction.forecast.notes, *summaries(prediction.alerts, inputs.outlook.data):
            log.warning("%s", note)
        return prediction

    def prepare(self, data: Data, at: object, horizon: int, series: Names) -> Prepared:
        """What `predict` reads and forecasts for these arguments."""
        dataset = self._completed(data, horizon, None)
        inputs = self.inputs(dataset, at, horizon, series)
        self._check_time(inputs.outlook, at, dataset.last_step)
        self._check_ready(inputs)
        return self._prepared(inputs)

    def read(self, data: Data, plugins: Plugins | None) -> Reading:
        """Its rows with these laid over them."""
        from crosscast.read import Earlier, read_update

        paths, frame = paths_or_frame(data)
        paths = [str(Path(each).absolute()) for each in paths]
        settings = self.experiment.data.model_copy(update={"path": paths})
        earlier = Earlier.of(self.data, self.specification, tuple(self.like))
        return read_update(earlier, settings, plugins or Plugins(), frame)

    def with_plan(self, data: Dataset, horizon: int, always: bool = False) -> Dataset:
        """With usual values wherever a calendar leaves them out; or `always`, wherever they are missing."""
        notes, outlook = list[str](), self._outlook(data, None, horizon)
        data = with_usual_values(outlook, horizon, self.experiment.data, self.data, notes, always)
        for note in notes:
            log.warning("%s", note)
        return data

    def inputs(
        self,
        data: Dataset,
        at: object,
        horizon: int,
        series: Names,
        judged: tuple[Spikes, Ints] | None = None,
    ) -> Inputs:
        """`judged` has the spikes found so far, and the step from which each series is new."""
        # All series decide the date, and which have ended, so that choosing some changes no forecast.
        outlook = self._outlook(with_aggregates(data, self.experiment), at, horizon)
        if series is not None and not (outlook.data.members or self.reads_all_series):
            outlook = outlook.select(_places(data, series))
        stops, last = outlook.data.starts.copy(), np.concatenate([outlook.latest, outlook.ended])
        stops[outlook.data.series_of(last)] = last + 1  # a joint model reads those that have ended too
        seen, local_time = outlook.data.hidden_from(stops), self.recipe.local_time
        if judged:
            since = seen.find(np.arange(len(seen.series)), judged[1])
            visible = ScreenedData.resumed(seen, local_time, judged[0], since)
        else:
            visible = ScreenedData.in_local_time(seen) if local_time else ScreenedData.of(seen)
        hierarchy = hierarchy_of(self.experiment, outlook.data)
        return Inputs(outlook, visible, horizon, hierarchy)

    def issue(self, inputs: Inputs, yardstick: bool = False) -> Prediction:
        """For the live series whose `future` covariates are known, which may be none.

        A baseline that is only a `yardstick` does just what its name says, as in the backtest.
        """
        _, visible, route, view = self._prepared(inputs)
        recipe, backend, device = self.recipe, quickest_backend(self.model, self.backends, route), "cpu"
        forecast = Forecast.empty(inputs.horizon, recipe.targets, recipe.point, recipe.levels)
        if len(route.origins):
            rows = view.data.renamed(self.like) if self.like else view.data
            rows = rows.under(recipe.features).extremes_only() if yardstick else rows
            on = backend, self.backends.get(backend or "")
            made, device = run_model(self.model, self.series, on, rows, view.requests(route))
            forecast = view.wanted(route, made.get) or forecast
        if inputs.hierarchy and self.model.reconciliation:
            forecast = without_incomplete(forecast, inputs.hierarchy, inputs.outlook.origins)
            forecast = self.model.reconciliation.apply(forecast, inputs.hierarchy)
        totals = {
            steps: total_of(forecast, visible.under(recipe.features), steps, fitted)
            for steps, fitted in self.model.totals.items()
            if steps <= inputs.horizon
        }
        labels, data = self.job.labels | {"backend": backend or "none", "device": device}, inputs.outlook.data
        ids = inputs.hierarchy.columns if inputs.hierarchy else data.keys
        return Prediction(labels, data, ids, forecast, totals)

    def alerts(self, inputs: Inputs) -> list[Alert]:
        last_step = self.data.last_step if self.model.last_step is None else self.model.last_step
        learnt = self.data.starts, self.data.rows_from(last_step + 1)
        since = inputs.outlook.data.rows_from(self.data.last_step + 1)
        outlook = self._ready(inputs)
        return forecast_alerts(
            inputs.visible, outlook, since, inputs.horizon, [self.recipe], self.data, learnt
        )

    def _completed(self, data: Data, horizon: int, plugins: Plugins | None, always: bool = False) -> Dataset:
        dataset, planned = self.data, None
        if data is not None:
            reading = self.read(data, plugins)
            dataset, planned = reading.dataset, reading.launches
            log.info("%s", " ".join([reading.summary, *reading.notes]))
        return self.with_plan(with_launches(dataset, self.like, planned), horizon, always)

    def _outlook(self, data: Dataset, at: object, horizon: int) -> Outlook:
        until = None if at is None else data.grid.last_step_until(str(at))
        return Outlook.of(data, self.recipe.horizon, self.experiment.split.by, until, horizon)

    def _prepared(self, inputs: Inputs) -> Prepared:
        outlook, trained = self._ready(inputs), self.recipe.horizon
        route = Route.of(inputs.visible, outlook.origins, outlook.latest, inputs.horizon, trained)
        return Prepared(outlook, inputs.visible, route, ModelView(inputs.visible, [route], trained))

    def _check_time(self, outlook: Outlook, at: object, last_step: int) -> None:
        if at is None:
            return
        data, step = outlook.data, outlook.data.grid.last_step_until(str(at))
        begun = data.steps[data.observed[0]] <= step
        if not begun.any():
            raise UserError(f"there is nothing to forecast from at {at}: the data starts later.")
        if not begun.all():
            log.warning("Left out, since they start after %s: %s.", at, some(np.array(data.series)[~begun]))
        if step > min(last_step, outlook.step + MOST_BRIDGED_STEPS):
            log.warning("The data stops before %s, so the forecast starts from its last observation.", at)
        if self.model.last_step is not None and step < self.model.last_step:
            until = data.grid.times(np.array([self.model.last_step])).astype(str)[0]
            log.warning("%s learnt from data up to %s, so this is no test of it.", self.job.model, until)

    def _check_ready(self, inputs: Inputs) -> None:
        data, origins, horizon = inputs.outlook.data, inputs.outlook.origins, inputs.horizon
        if not len(origins):
            raise UserError(" ".join(summaries(list(end_alerts(inputs.outlook)), data)))
        if len(waiting := np.setdiff1d(origins, self._ready(inputs).origins)):
            until = data.grid.times(data.steps[waiting + horizon].max(keepdims=True)).astype(str)[0]
            problem = (
                f"{self.job.model} needs {some(self.recipe.covariates('future'), 6)} for the next {horizon} "
                f"steps, up to {until}, of series {some(np.array(data.series)[data.series_of(waiting)])}"
            )
            if len(waiting) == len(origins):
                raise UserError(f"{problem}. Pass them with --data, as rows with a blank target.")
            log.warning("%s, which are left out.", problem)

    def _ready(self, inputs: Inputs) -> Outlook:
        outlook = inputs.outlook
        ready = foreseeable(outlook.data, outlook.origins, inputs.horizon, self.recipe.covariates("future"))
        return replace(outlook, origins=ready, latest=outlook.latest[np.isin(outlook.origins, ready)])


def _places(data: Dataset, series: str | Sequence[str]) -> Ints:
    names = [str(each) for each in (series if pd.api.types.is_list_like(series) else [str(series)])]
    if not names:
        raise UserError("name at least one series, or leave `series` out to forecast them all.")
    places = data.places(names)
    for name, place in zip(names, places, strict=True):
        if place < 0:
            raise UserError(f'no series "{name}". {suggest(name, data.series)}')
    return np.unique(places)
