"""What all models on scaled windows share: scalers, members, recursion and series that they never saw."""

import zlib
from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from crosscast.arrays import Floats, Ints, spread_out
from crosscast.bundle import Bundle, nested, under
from crosscast.dataset import Dataset
from crosscast.errors import UserError, some
from crosscast.features.encoding import Encoding
from crosscast.models.histories import Histories
from crosscast.models.model import Model
from crosscast.models.recipe import Recipe
from crosscast.models.runtime import Runtime
from crosscast.nn.network import Batch
from crosscast.split import Fold
from crosscast.train.backend import Backend
from crosscast.windows.layout import Layout
from crosscast.windows.origins import scored_origins, training_origins
from crosscast.windows.tables import HOST, Tables

MOST_VALIDATION_WINDOWS = 4096
NEWCOMER_ROWS = 512


@dataclass(frozen=True, eq=False)
class Lesson:
    """What one member learns from: all series, or with `scope: per_series` one. Origins are dataset rows."""

    name: str
    seed: int
    train: Ints
    validation: Ints


class WindowModel(Model):
    def __init__(self, recipe: Recipe, backend: Backend | None) -> None:
        super().__init__(recipe, backend)
        self.layout = Layout(
            recipe.features, recipe.lookback, 1 if recipe.recursive else recipe.horizon, HOST
        )
        outputs = len(recipe.training.objective.levels) if recipe.training else 1
        self.task = self.layout.task(recipe.targets, outputs or 1, recipe.season)

    @abstractmethod
    def learn(
        self, data: Dataset, fold: Fold, tables: Tables, lessons: list[Lesson], runtime: Runtime
    ) -> None:
        """Fit one member for each lesson."""

    @abstractmethod
    def respond(self, member: int, batch: Batch) -> Floats:
        """[batch, horizon, targets, outputs], as a `Network` gives."""

    def fit(self, data: Dataset, fold: Fold, runtime: Runtime) -> None:
        recipe, horizon = self.recipe, self.task.horizon
        train = training_origins(data, fold.train, recipe.lookback, horizon)
        taught = np.unique(data.series_of(train))
        self.series = [data.series[index] for index in taught]
        self.encoding = Encoding.fit(data, recipe.features, *fold.train)
        tables = Tables.build(data, self.encoding, self.layout)
        validation = scored_origins(data, fold.validation, horizon)
        validation = validation[np.isin(data.series_of(validation), taught)]
        most = min(MOST_VALIDATION_WINDOWS, max(256, 2**22 // len(self.layout.window)))
        if recipe.per_series:
            lessons = [
                Lesson(name, zlib.crc32(f"{runtime.seed} {name}".encode()), own, spread_out(watched, most))
                for name, own, watched in zip(
                    self.series,
                    *(_by_series(data, each, taught) for each in (train, validation)),
                    strict=True,
                )
            ]
        else:
            lessons = [Lesson("", runtime.seed, train, spread_out(validation, most))]
        self.learn(data, fold, tables, lessons if len(train) else [], runtime)
        self.encoding = self.encoding.select(taught)

    def forecast(self, data: Dataset, origins: Ints, horizon: int) -> Floats:
        if horizon > self.task.horizon and not self.recipe.recursive:
            trained = f'"{self.recipe.label}" was trained to forecast {self.task.horizon} steps at once'
            raise UserError(
                f"{trained}. For more, train with a longer window.horizon or `strategy: recursive`."
            )
        if horizon > self.task.horizon and (past := self.recipe.features.of("past")):
            names = some(each.name for each in past)
            raise UserError(
                f'"{self.recipe.label}" reads the past covariate {names}, so it forecasts 1 step.'
            )
        steps = horizon if self.recipe.recursive else self.task.horizon
        places = {name: place for place, name in enumerate(self.series)}
        fitted = np.array([places.get(name, -1) for name in data.series])
        known = fitted[data.series_of(origins)] >= 0
        result = np.empty((len(origins), steps, self.task.targets, self.task.outputs))
        if known.any():
            result[known] = self._run(data, self.encoding.select(fitted), origins[known], steps, fitted)
        if not known.all():
            result[~known] = self._newcomers(data, origins[~known], steps)
        return result[:, :horizon]

    def _newcomers(self, data: Dataset, origins: Ints, horizon: int) -> Floats:
        series = data.series_of(origins)
        names = some(f'"{data.series[each]}"' for each in np.unique(series))
        if self.recipe.per_series or not self.series:
            self.notes.append(
                f"{self.recipe.label} has no model for {names}, and repeats the last value instead."
            )
            return Histories(data, origins, horizon).latest()[..., None]
        self.notes.append(
            f"{self.recipe.label} was not trained on {names}, and scales by the rows up to each origin."
        )
        parts, rows = [], max(self.layout.reach, NEWCOMER_ROWS)
        for chunk in np.array_split(origins, 1 + len(origins) * rows // 2**20):
            # Each origin becomes a series of its own, so that its scaler sees nothing later.
            series = data.series_of(chunk)
            own = data.slices(series, np.maximum(data.starts[series], chunk + 1 - rows), chunk + 1 + horizon)
            encoding = self.encoding.for_newcomers(own, own.stops - horizon)
            parts.append(
                self._run(own, encoding, own.stops - horizon - 1, horizon, np.zeros(len(chunk), int))
            )
        return np.concatenate(parts)

    def _run(self, data: Dataset, encoding: Encoding, origins: Ints, horizon: int, members: Ints) -> Floats:
        tables = Tables.build(data, encoding, self.layout)
        series = data.series_of(origins)
        member = members[series] if self.recipe.per_series else np.zeros_like(series)
        firsts = np.flatnonzero(np.diff(member, prepend=-1))
        scaled = [
            self._roll(int(member[first]), tables, chunk, horizon)
            for first, group in zip(firsts, np.split(tables.locate(data, origins), firsts[1:]), strict=True)
            for chunk in tables.chunks(group)
        ]
        return encoding.decode(np.concatenate(scaled), series)

    def _roll(self, member: int, tables: Tables, origins: Ints, horizon: int) -> Floats:
        """One forward pass; or, recursively, one for each step, with forecasts in place of later rows."""
        forecast = np.empty((len(origins), horizon, self.task.targets, self.task.outputs))
        for done in range(0, horizon, self.task.horizon):
            rows = tables.gather(origins + done)
            unseen = self.layout.offsets > -done
            rows.values[:, unseen] = forecast[..., 0][:, done - 1 + self.layout.offsets[unseen]]
            rows.observed[:, unseen] = 1
            batch, level = self.layout.batch(rows)
            forecast[:, done : done + self.task.horizon] = self.layout.uncenter(
                self.respond(member, batch), level
            )
        return forecast

    def save(self) -> Bundle:
        return Bundle({"series": self.series}, nested("scalers", self.encoding.arrays()))

    def load(self, saved: Bundle) -> None:
        self.series = saved.facts["series"]
        self.encoding = Encoding.from_arrays(self.recipe.features, under("scalers", saved.arrays))


def _by_series(data: Dataset, origins: Ints, series: Ints) -> list[Ints]:
    bounds = np.searchsorted(origins, data.offsets)
    return [origins[bounds[each] : bounds[each + 1]] for each in series]
