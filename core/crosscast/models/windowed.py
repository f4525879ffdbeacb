"""What all models on scaled windows share: scalers, replicas, recursion and series that they never saw."""

import zlib
from abc import abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from crosscast.abilities import Statistic
from crosscast.arrays import Floats, Ints, spread_out
from crosscast.bundle import Bundle, nested, under
from crosscast.dataset import Dataset
from crosscast.errors import some
from crosscast.features.encoding import REACH, Encoding, training_width
from crosscast.forecast.forecast import Forecast
from crosscast.models.histories import Histories
from crosscast.models.model import Model
from crosscast.models.recipe import Recipe
from crosscast.nn.network import Batch
from crosscast.split import Fold
from crosscast.train.backend import Backend
from crosscast.train.runtime import Runtime
from crosscast.windows.layout import WindowLayout
from crosscast.windows.origins import scored_origins, training_origins
from crosscast.windows.passes import Passes
from crosscast.windows.tables import HOST, Tables

FEWEST_VALIDATION_WINDOWS, MOST_VALIDATION_WINDOWS = 512, 4096
VALIDATION_STEPS = 2**13
"""Enough to tell a better epoch, so a long horizon takes few windows."""
NEW_SERIES_ROWS = 512


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The origins that one replica learns from: of all series, or with `scope: per_series` of one."""

    name: str
    """The series', or empty."""
    seed: int
    train: Ints
    validation: Ints


class WindowModel(Model):
    def __init__(self, recipe: Recipe, backend: Backend | None) -> None:
        super().__init__(recipe, backend)
        self.layout = WindowLayout(
            recipe.features, recipe.lookback, 1 if recipe.recursive else recipe.horizon, HOST
        )
        outputs = recipe.training.objective.outputs if recipe.training else 1
        task = self.layout.task(recipe.targets, outputs, recipe.season, recipe.point)
        self.task = replace(task, series=len(recipe.joint) or 1, links=recipe.links)
        self.columns = outputs
        """The values that it gives for each target and step."""

    @property
    def statistic(self) -> Statistic:
        return "median" if self.recipe.features.log else super().statistic

    @abstractmethod
    def learn(
        self, data: Dataset, fold: Fold, tables: Tables, training_sets: list[TrainingSet], runtime: Runtime
    ) -> None:
        """Fit one replica for each training set."""

    @abstractmethod
    def respond(self, name: str, batch: Batch) -> Floats:
        """[batch, horizon, targets, outputs] from the replica of that training set, as a `Network` gives."""

    def fit(self, data: Dataset, fold: Fold, runtime: Runtime) -> None:
        recipe, horizon = self.recipe, self.task.horizon
        train = training_origins(data, fold.train, recipe.lookback, horizon)
        trained = np.unique(data.series_of(train))
        self.series = [data.series[index] for index in trained]
        self.encoding = Encoding.fit(data, recipe.features, *fold.train, pooled=not recipe.per_series)
        tables = Tables.build(data, self.encoding, self.layout)
        validation = scored_origins(data, fold.validation, horizon)
        validation = validation[np.isin(data.series_of(validation), trained)]
        most = min(max(VALIDATION_STEPS // horizon, FEWEST_VALIDATION_WINDOWS), MOST_VALIDATION_WINDOWS)

        def sampled(origins: Ints) -> Ints:
            return self._within_reach(data, tables, self._sampled(data, origins, most))

        if recipe.per_series:
            training_sets = [
                TrainingSet(name, zlib.crc32(f"{runtime.seed} {name}".encode()), own, sampled(held_out))
                for name, own, held_out in zip(
                    self.series,
                    *(_by_series(data, each, trained) for each in (train, validation)),
                    strict=True,
                )
            ]
        else:
            training_sets = [TrainingSet("", runtime.seed, train, sampled(validation))]
        self.learn(data, fold, tables, training_sets if len(train) else [], runtime)
        self.encoding = self.encoding.select(trained)

    def forecast(self, data: Dataset, origins: Ints, horizon: int) -> Forecast:
        """A horizon beyond its own takes several passes, and needs rows up to the end of the last."""
        steps = horizon + -horizon % self.task.horizon
        places = {name: place for place, name in enumerate(self.series)}
        fitted = np.array([places.get(name, -1) for name in data.series])
        known = fitted[data.series_of(origins)] >= 0
        outputs, notes = np.empty((len(origins), steps, self.task.targets, self.columns)), []
        if known.any():
            outputs[known] = self._run(data, self.encoding.select(fitted), origins[known], steps)
        if not known.all():
            outputs[~known], note = self._new_series(data, origins[~known], steps)
            notes.append(note)
        return self._as_forecast(origins, outputs[:, :horizon]).noted(*notes)

    def _sampled(self, data: Dataset, origins: Ints, most: int) -> Ints:
        return spread_out(origins, most)

    def _within_reach(self, data: Dataset, tables: Tables, origins: Ints) -> Ints:
        """Without the windows that leave their series' training range, whose loss would drown the others'."""
        if not (self.recipe.features.outliers and len(origins)):
            return origins
        rows = tables.locate(data, origins)[:, None] + self.layout.window
        values, series = tables.values[rows, : self.task.targets], data.series_of(origins)
        low, high = self.encoding.target.low[series], self.encoding.target.high[series]
        beyond = np.maximum(values.max(axis=1) - high, low - values.min(axis=1)) / training_width(low, high)
        inside = (beyond <= REACH).all(axis=1)
        return origins[inside] if inside.any() else origins

    def _new_series(self, data: Dataset, origins: Ints, horizon: int) -> tuple[Floats, str]:
        label, names = (
            self.recipe.label,
            some(f'"{data.series[each]}"' for each in np.unique(data.series_of(origins))),
        )
        if self.recipe.per_series or not self.series:
            note = f"{label} has no model for {names}, and repeats the last value instead."
            return Histories(data, origins, horizon).latest()[..., None], note
        parts, rows = [], max(self.layout.reach, NEW_SERIES_ROWS)
        for chunk in np.array_split(origins, 1 + len(origins) * rows // 2**20):
            # Each origin becomes a series of its own, so that its scaler sees nothing later.
            series = data.series_of(chunk)
            own = data.slices(series, np.maximum(data.starts[series], chunk + 1 - rows), chunk + 1 + horizon)
            encoding = self.encoding.for_new_series(own, own.stops - horizon)
            parts.append(self._run(own, encoding, own.stops - horizon - 1, horizon))
        return np.concatenate(
            parts
        ), f"{label} was not trained on {names}, and scales by the rows up to each origin."

    def _run(self, data: Dataset, encoding: Encoding, origins: Ints, horizon: int) -> Floats:
        tables = Tables.build(data, encoding, self.layout, origins)
        series, per_series = data.series_of(origins), self.recipe.per_series
        located, names = tables.locate(data, origins), np.array(data.series, object)
        result = np.empty((len(origins), horizon, self.task.targets, self.columns))
        for group in np.split(
            np.arange(len(origins)), np.flatnonzero(np.diff(series)) + 1 if per_series else []
        ):
            name = data.series[series[group[0]]] if per_series else ""
            for chunk in tables.chunks(group, self.task.series, self._copies(horizon)):
                passes = Passes(tables, encoding, located[chunk], series[chunk], self.task.series > 1)
                result[chunk] = self._roll(name, passes, names[series[chunk]].tolist(), horizon)
        return result

    def _copies(self, horizon: int) -> int:
        """How many times over a forecast runs each window."""
        return 1

    def _roll(self, name: str, passes: Passes, series: list[str], horizon: int) -> Floats:
        """[origins, horizon, targets, columns] in original units. `series` has each origin's."""
        span = self.task.horizon
        forecast = np.empty((len(series), horizon, self.task.targets, self.task.outputs))
        point = self._point(forecast)
        for done in range(0, horizon, span):
            batch, level = passes.batch(point[:, :done])
            forecast[:, done : done + span] = self.layout.uncenter(self.respond(name, batch), level)
        if horizon > span and self.task.outputs > 1:
            # A later pass takes forecasts for facts, so its quantiles are too narrow. Those of the first
            # pass are widened instead, as calibration does past its horizon.
            spread = forecast[:, span - 1 : span] - point[:, span - 1 : span, :, None]
            growth = np.sqrt(np.arange(span + 1, horizon + 1) / span)[:, None, None]
            forecast[:, span:] = point[:, span:, :, None] + spread * growth
        return passes.decode(forecast)

    def _as_forecast(self, origins: Ints, columns: Floats) -> Forecast:
        return Forecast.from_outputs(origins, columns, self.statistic, self.recipe.levels)

    def _point(self, outputs: Floats) -> Floats:
        """The point forecasts among the outputs, as a view of them."""
        return self._as_forecast(np.arange(len(outputs)), outputs).point

    def save(self) -> Bundle:
        return Bundle({"series": self.series}, nested("scalers", self.encoding.arrays()))

    def load(self, saved: Bundle) -> None:
        self.series = saved.facts["series"]
        self.encoding = Encoding.from_arrays(self.recipe.features, under("scalers", saved.arrays))


def _by_series(data: Dataset, origins: Ints, series: Ints) -> list[Ints]:
    bounds = np.searchsorted(origins, data.offsets)
    return [origins[bounds[each] : bounds[each + 1]] for each in series]
