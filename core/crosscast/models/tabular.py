"""Regressors, which see each window as one row of a table."""

from abc import ABC, abstractmethod
from itertools import product
from typing import ClassVar, NamedTuple

import numpy as np

from crosscast.arrays import Arrays, Floats, Ints, spread_out
from crosscast.bundle import Bundle, nested
from crosscast.dataset import Dataset
from crosscast.models.recipe import Recipe
from crosscast.models.runtime import Runtime
from crosscast.models.traits import Traits
from crosscast.models.windowed import Lesson, WindowModel
from crosscast.nn.network import Batch, Task
from crosscast.plugins.registry import load
from crosscast.split import Fold
from crosscast.train.backend import Backend
from crosscast.windows.tables import Tables

EXACT_STEPS, OLDER_MEANS, RECENT_STEPS = 48, 16, 3
MOST_CELLS = 2**25
MOST_ROWS = 100_000


class Samples(NamedTuple):
    inputs: Floats
    """[rows, columns] Scaled, with no missing value."""
    outputs: Floats
    """[rows] The scaled, centred value to forecast."""


class Regressor(Traits, ABC):
    """Predicts one number from a row of numbers. It is fitted once for each target and step ahead.

    The constructor takes the `Task`, then keyword-only arguments, which become the model's YAML options.
    """

    uses = ("past", "future", "static")
    context_seasons = 0  # seasonal lags tell it more than a long window does

    pools_steps: ClassVar[bool] = False
    """One fit serves every step ahead, and the step is a column."""

    def __init__(self, task: Task) -> None:
        self.task = task

    @abstractmethod
    def fit(self, train: Samples, validation: Samples, seed: int) -> Arrays:
        """All that `predict` needs, as arrays, which are saved. `validation` may have no rows."""

    def refit(self, earlier: Arrays, train: Samples, seed: int) -> Arrays:
        """Fit again on more rows, with no validation part. `earlier` is what the last fit gave."""
        return self.fit(train, Samples(train.inputs[:0], train.outputs[:0]), seed)

    @abstractmethod
    def predict(self, fitted: Arrays, inputs: Floats) -> Floats:
        """[rows]"""


class _Columns(NamedTuple):
    """The windows' columns, apart by what they vary with, so that none is stored once for each step."""

    own: Floats
    """[windows, columns, targets]"""
    shared: Floats
    """[windows, columns]"""
    ahead: Floats
    """[windows, horizon, columns]"""

    @classmethod
    def of(cls, batch: Batch, covariates: int) -> "_Columns":
        """`covariates` counts the leading channels of `batch.future` that are the user's own."""
        history, older = batch.history, batch.history[:, :-EXACT_STEPS]
        blocks = np.array_split(older, min(OLDER_MEANS, older.shape[1]), axis=1) if older.size else []
        means = [each.mean(axis=1, keepdims=True) for each in (*blocks, history, batch.observed)]
        own = [history[:, -EXACT_STEPS:], np.median(history, axis=1, keepdims=True), *means]
        moving = np.concatenate([batch.past, history], axis=2) if history.shape[2] > 1 else batch.past
        shared = [moving[:, -RECENT_STEPS:].reshape(len(history), -1), moving.mean(axis=1), batch.static]
        # A price matters by how it differs from the recent ones, and trees cannot subtract.
        planned, usual = batch.future[..., :covariates], batch.past[..., :covariates]
        changes = [planned - usual[:, -1:], planned - usual.mean(axis=1, keepdims=True)] if usual.size else []
        return cls(np.hstack(own), np.hstack(shared), np.concatenate([batch.future, *changes], axis=2))

    def rows(self, windows: Ints, steps: Ints, target: int) -> Floats:
        parts = self.own[windows, :, target], self.shared[windows], self.ahead[windows, steps]
        return np.column_stack([*parts, steps.astype(np.float32)])


class TabularModel(WindowModel):
    def __init__(self, recipe: Recipe, backend: Backend | None) -> None:
        super().__init__(recipe, backend)
        self.regressor: Regressor = load(recipe.model)(self.task, **recipe.options)
        steps = np.arange(self.task.horizon)
        groups = [steps] if self.regressor.pools_steps else list(steps[:, None])
        self.problems = list(product(range(self.task.targets), groups))
        self.fits: dict[str, list[Arrays]] = {}

    def learn(
        self, data: Dataset, fold: Fold, tables: Tables, lessons: list[Lesson], runtime: Runtime
    ) -> None:
        earlier, self.fits, done = self.fits, {}, 0
        for lesson in lessons:
            train = self._gather(tables, tables.locate(data, lesson.train))
            # With no validation rows, one window with its targets masked stands in for them.
            watched = lesson.validation if len(lesson.validation) else lesson.train[:1]
            columns, values, observed = self._gather(tables, tables.locate(data, watched))
            validation = columns, values, observed * len(lesson.validation)
            fits = self.fits[lesson.name] = []
            for index, problem in enumerate(self.problems):
                samples = _samples(*train, *problem)
                before = earlier[lesson.name][index] if lesson.name in earlier else None
                if not len(samples.outputs):
                    fits.append({})
                elif before and not len(lesson.validation):
                    fits.append(self.regressor.refit(before, samples, lesson.seed))
                else:
                    fits.append(self.regressor.fit(samples, _samples(*validation, *problem), lesson.seed))
                done += 1
                runtime.report(done / len(lessons) / len(self.problems))
        if not all(map(all, self.fits.values())):
            self.notes.append(f"{self.recipe.label} repeats the last value of a target that it never saw.")

    def _gather(self, tables: Tables, origins: Ints) -> tuple[_Columns, Floats, Floats]:
        """The columns, targets and their mask, of as many of the windows as fit in the memory allowed."""

        def flattened(chunk: Ints) -> tuple[Floats, ...]:
            batch, values, observed = tables.examples(chunk)
            return *self._columns(batch), values, observed

        cells = sum(each.size for each in flattened(origins[:1]))
        origins = spread_out(origins, max(1, min(MOST_ROWS, MOST_CELLS // cells)))
        own, shared, ahead, values, observed = map(
            np.concatenate, zip(*map(flattened, tables.chunks(origins)), strict=True)
        )
        return _Columns(own, shared, ahead), values, observed

    def _columns(self, batch: Batch) -> _Columns:
        return _Columns.of(batch, self.recipe.features.channels("future"))

    def respond(self, member: int, batch: Batch) -> Floats:
        columns, count = self._columns(batch), len(batch.history)
        result = np.repeat(batch.history[:, -1:].astype(np.float64), self.task.horizon, axis=1)
        fits = self.fits[self.series[member] if self.recipe.per_series else ""]
        for fitted, (target, group) in zip(fits, self.problems, strict=True):
            if fitted:
                windows, steps = np.repeat(np.arange(count), len(group)), np.tile(group, count)
                rows = columns.rows(windows, steps, target)
                result[windows, steps, target] = self.regressor.predict(fitted, rows)
        return result[..., None]

    def save(self) -> Bundle:
        saved = super().save()
        for member, fits in enumerate(self.fits.values()):
            for index, fitted in enumerate(fits):
                saved.arrays.update(nested(f"fits/{member}/{index}", fitted))
        saved.facts["fits"] = {name: [list(each) for each in fits] for name, fits in self.fits.items()}
        return saved

    def load(self, saved: Bundle) -> None:
        super().load(saved)
        self.fits = {
            name: [
                {key: saved.arrays[f"fits/{member}/{index}/{key}"] for key in keys}
                for index, keys in enumerate(fits)
            ]
            for member, (name, fits) in enumerate(saved.facts["fits"].items())
        }


def _samples(columns: _Columns, values: Floats, observed: Floats, target: int, group: Ints) -> Samples:
    width = columns.own.shape[1] + columns.shared.shape[1] + columns.ahead.shape[2]
    kept = spread_out(np.flatnonzero(observed[:, group, target]), min(MOST_ROWS, MOST_CELLS // 2 // width))
    windows, steps = kept // len(group), group[kept % len(group)]
    return Samples(columns.rows(windows, steps, target), values[windows, steps, target])
