"""Regressors, which see each window as one row of a table."""

from abc import ABC, abstractmethod
from itertools import product
from typing import ClassVar, NamedTuple

import numpy as np

from crosscast.abilities import Statistic
from crosscast.arrays import Arrays, Floats, Ints, spread_out
from crosscast.bundle import Bundle, nested
from crosscast.dataset import Dataset
from crosscast.models.columns import Columns
from crosscast.models.recipe import Recipe
from crosscast.models.windowed import TrainingSet, WindowModel
from crosscast.nn.network import Batch, Task
from crosscast.plugins.registry import load
from crosscast.split import Fold
from crosscast.train.backend import Backend
from crosscast.train.runtime import Runtime
from crosscast.windows.tables import Tables

MOST_CELLS = 2**25
STEPS_PER_WINDOW = 6
"""Of a long horizon, a sample takes about this many from each window, which saves gathering more."""


class Samples(NamedTuple):
    inputs: Floats
    """[rows, columns] Scaled, with no missing value."""
    outputs: Floats
    """[rows] The scaled, centred value to forecast."""


class Regressor(ABC):
    """Predicts one number from a row of numbers. It is fitted once for each target and step ahead.

    The constructor takes the `Task`, then keyword-only arguments, which become the model's YAML options.
    """

    model_kind = "regressor"
    uses: tuple[str, ...] = ("past", "future", "static")
    context_seasons = 0  # seasonal lags tell it more than a long window does

    pools_steps: ClassVar[bool] = False
    """One fit serves every step ahead, and the step is a column."""

    tunes_every_step: ClassVar[bool] = True
    """If False, steps 1, 2, 4, 8 ... always get a `fit`, and each other step a `refit` of the step before."""

    compact: ClassVar[bool] = False
    """It takes summaries of the window in place of most of its steps, and so far fewer columns."""

    most_rows: ClassVar[int] = 100_000
    """For one fit. More are sampled."""

    estimates: Statistic | None = None
    """Set it to "median" if the loss is an absolute error, so that the core corrects it to a mean."""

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


class TabularModel(WindowModel):
    def __init__(self, recipe: Recipe, backend: Backend | None) -> None:
        super().__init__(recipe, backend)
        self.regressor: Regressor = load(recipe.model)(self.task, **recipe.options)
        steps = np.arange(self.task.horizon)
        groups = [steps] if self.regressor.pools_steps else list(steps[:, None])
        self.problems = list(product(range(self.task.targets), groups))
        self.fits: dict[str, list[Arrays]] = {}

    @property
    def statistic(self) -> Statistic:
        return "median" if self.regressor.estimates == "median" else super().statistic

    def learn(
        self, data: Dataset, fold: Fold, tables: Tables, training_sets: list[TrainingSet], runtime: Runtime
    ) -> None:
        earlier, self.fits, done, most = self.fits, {}, 0, self.regressor.most_rows
        for training_set in training_sets:
            train = self._gather(tables, tables.locate(data, training_set.train))
            # With no validation rows, one window with its targets masked stands in for them.
            held_out = training_set.validation if len(training_set.validation) else training_set.train[:1]
            columns, values, observed = self._gather(tables, tables.locate(data, held_out))
            validation = columns, values, observed * len(training_set.validation)
            fits = self.fits[training_set.name] = []
            refits = training_set.name in earlier and not len(training_set.validation)
            for index, problem in enumerate(self.problems):
                samples = _samples(*train, *problem, most=most)
                if self.regressor.tunes_every_step:
                    before = earlier[training_set.name][index] if refits else {}
                else:
                    before = {} if (problem[1][0] + 1).bit_count() == 1 else fits[-1]
                if not len(samples.outputs):
                    fits.append({})
                elif before:
                    fits.append(self.regressor.refit(before, samples, training_set.seed))
                else:
                    fits.append(
                        self.regressor.fit(
                            samples, _samples(*validation, *problem, most=most), training_set.seed
                        )
                    )
                done += 1
                runtime.report(done / len(training_sets) / len(self.problems))
        if not all(map(all, self.fits.values())):
            self.notes.append(f"{self.recipe.label} repeats the last value of a target that it never saw.")

    def _gather(self, tables: Tables, origins: Ints) -> tuple[Columns, Floats, Floats]:
        """The columns, targets and their mask, of as many of the windows as fit in the memory allowed."""

        def flattened(chunk: Ints) -> tuple[Floats, ...]:
            batch, values, observed, _ = tables.examples(chunk)
            return *self._columns(batch), values, observed

        cells = sum(each.size for each in flattened(origins[:1]))
        steps = min(len(self.problems[0][1]), STEPS_PER_WINDOW) if self.regressor.compact else 1
        origins = spread_out(origins, max(1, min(self.regressor.most_rows // steps, MOST_CELLS // cells)))
        own, shared, ahead, values, observed = map(
            np.concatenate, zip(*map(flattened, tables.chunks(origins)), strict=True)
        )
        return Columns(own, shared, ahead), values, observed

    def _columns(self, batch: Batch) -> Columns:
        covariates = self.recipe.features.channels("future")
        if self.regressor.compact:
            return Columns.compact(batch, covariates, self.task)
        return Columns.of(batch, covariates)

    def respond(self, name: str, batch: Batch) -> Floats:
        columns, count = self._columns(batch), len(batch.history)
        result = np.repeat(batch.history[:, -1:].astype(np.float64), self.task.horizon, axis=1)
        for fitted, (target, group) in zip(self.fits[name], self.problems, strict=True):
            if fitted:
                windows, steps = np.repeat(np.arange(count), len(group)), np.tile(group, count)
                rows = columns.rows(windows, steps, target)
                result[windows, steps, target] = self.regressor.predict(fitted, rows)
        return result[..., None]

    def save(self) -> Bundle:
        saved = super().save()
        for replica, fits in enumerate(self.fits.values()):
            for index, fitted in enumerate(fits):
                saved.arrays.update(nested(f"fits/{replica}/{index}", fitted))
        saved.facts["fits"] = {name: [list(each) for each in fits] for name, fits in self.fits.items()}
        return saved

    def load(self, saved: Bundle) -> None:
        super().load(saved)
        self.fits = {
            name: [
                {key: saved.arrays[f"fits/{replica}/{index}/{key}"] for key in keys}
                for index, keys in enumerate(fits)
            ]
            for replica, (name, fits) in enumerate(saved.facts["fits"].items())
        }


def _samples(
    columns: Columns, values: Floats, observed: Floats, target: int, group: Ints, *, most: int
) -> Samples:
    width = columns.own.shape[1] + columns.shared.shape[1] + columns.ahead.shape[2]
    kept = spread_out(np.flatnonzero(observed[:, group, target]), min(most, MOST_CELLS // 2 // width))
    windows, steps = kept // len(group), group[kept % len(group)]
    return Samples(columns.rows(windows, steps, target), values[windows, steps, target])
