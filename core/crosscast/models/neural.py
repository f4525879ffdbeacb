"""Networks, neutral or native, trained by the core's loop on a backend."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from crosscast.abilities import Statistic
from crosscast.arrays import Arrays, Floats, Ints, spread_out
from crosscast.bundle import Bundle, nested, under
from crosscast.dataset import Dataset
from crosscast.forecast.forecast import Forecast
from crosscast.losses.plugin import Units
from crosscast.models.recipe import Recipe
from crosscast.models.sampling import FED_BACK_PATHS, Sampler, distribution_of, standard_errors
from crosscast.models.validation import EpochValidation
from crosscast.models.windowed import TrainingSet, WindowModel
from crosscast.nn.network import Batch
from crosscast.nn.ops import Tensor
from crosscast.plugins.registry import load
from crosscast.split import Fold
from crosscast.train.backend import Backend, Engine
from crosscast.train.loop import TrainingState, train
from crosscast.train.runtime import Runtime
from crosscast.train.schedule import BatchSchedule
from crosscast.windows.passes import Passes
from crosscast.windows.tables import Tables
from crosscast.windows.training import TrainingWindows

REFIT_SHARE = 1 / 3
"""A refit goes on from the fitted weights, for at least this share of the epochs that they took."""
FEWEST_REFIT_EPOCHS = 3
LATEST_OVER_FIRST = 20.0
"""How much more often a refit draws a series' latest window than its first, being more like the future."""
LATEST_SHARE, MOST_LATEST_WINDOWS, MOST_WIDENING = 0.15, 256, 2.0
FEWEST_LATEST_TIMES = 8
DAMPING, WIDENING = "/damping", "/widening"
"""Names that no parameter can have, so that an exporter may keep these factors among the weights."""


class Effort(NamedTuple):
    """What the first fit of one replica took, up to the weights that it kept."""

    epochs: float
    windows: int
    learning_rate: float


class NeuralModel(WindowModel):
    """Its dictionaries are by the name of each replica's training set."""

    def __init__(self, recipe: Recipe, backend: Backend | None) -> None:
        super().__init__(recipe, backend)
        assert recipe.training is not None
        self.training = recipe.training
        self.states: dict[str, TrainingState] = {}
        self.weights: dict[str, Arrays] = {}
        self.efforts: dict[str, Effort] = {}
        self.damping: dict[str, float] = {}
        """Only in a model from a run folder of format 1: the share of its median's departure that is kept."""
        self.widening: dict[str, float] = {}
        """What keeps its quantiles as far apart as they were when they were calibrated, before any refit."""
        self.errors: dict[str, Floats] = {}
        """For a distribution: its `standard_errors` on the latest windows."""
        if self.training.objective.distribution:
            self.columns = 1 + len(recipe.levels) + recipe.paths

    @property
    def statistic(self) -> Statistic:
        objective = self.training.objective
        if objective.plugin:  # it is in original units, whatever the transform
            return objective.plugin.estimates or self.recipe.point
        return super().statistic if objective.loss == "mse" or objective.mean else "median"

    @cached_property
    def engine(self) -> Engine:
        assert self.backend is not None
        return self.backend.engine(
            partial(load(self.recipe.model), self.task, **self.recipe.options), self.task
        )

    def learn(
        self, data: Dataset, fold: Fold, tables: Tables, training_sets: list[TrainingSet], runtime: Runtime
    ) -> None:
        windows = TrainingWindows.build(data, self.encoding, tables, self.training)
        distinct = {id(each.validation): each.validation for each in training_sets}  # seeds share theirs
        validations = {
            key: EpochValidation(self, data, fold, windows, origins, runtime.metrics)
            for key, origins in distinct.items()
            if len(origins)
        }
        self.states, earlier = {}, self.weights
        for each in training_sets:
            validate = validations.get(id(each.validation))
            rows = self.grouped(data, each.train)
            schedule = BatchSchedule(self.training, tables.locate(data, rows), each.seed, bool(validate))
            if each.name in self.efforts and not validate:
                schedule = _continued(schedule, self.efforts[each.name], _chances(data, rows))
                start = self.weights[each.name]
            else:
                start = self.engine.initial_weights(each.seed)
                self.efforts.pop(each.name, None)
            self.states[each.name] = TrainingState(schedule, validate, start)
        states = list(self.states.values())
        objective = replace(self.training.objective, expected_steps=sum(each.end for each in states))
        source = windows
        if states and self.task.series > 1:
            source = windows.counting(tables.locate(data, training_sets[0].train))
        trained = train(self.engine.trainer(source, objective), states, runtime) if states else []
        self.weights = dict(zip(self.states, trained, strict=True))
        self.widening = {
            each.name: self.widening.get(each.name, 1.0) * self._narrowing(each, earlier, data, tables)
            for each in training_sets
            if each.name in self.efforts and len(objective.levels) > 1
        }
        self.efforts = {name: self.efforts.get(name) or _effort(each) for name, each in self.states.items()}
        if objective.distribution:
            self.errors = {each.name: self._errors(each, data, windows) for each in training_sets}

    def grouped(self, data: Dataset, origins: Ints) -> Ints:
        """The rows to run for these origins: themselves, or [times, series] for a joint model."""
        return origins

    def respond(self, name: str, batch: Batch) -> Floats:
        return self.adjusted(self.engine.forward(self.weights[name], batch), self.factors(name))

    def factors(self, name: str) -> dict[str, float]:
        kinds = {DAMPING: self.damping, WIDENING: self.widening}
        return {kind: each[name] for kind, each in kinds.items() if name in each}

    def adjusted(self, output: Tensor, factors: Mapping[str, Tensor]) -> Tensor:
        levels = self.training.objective.levels
        middle = levels.index(0.5) if levels else 0
        if WIDENING in factors:
            is_quantile = (np.arange(output.shape[-1]) < len(levels)).astype(np.float32)  # a mean may follow
            output = (
                output + (factors[WIDENING] - 1.0) * (output - output[..., middle : middle + 1]) * is_quantile
            )
        if DAMPING in factors:
            output = output + (factors[DAMPING] - 1.0) * output[..., middle : middle + 1]
        return output

    def _narrowing(
        self, rows: TrainingSet, earlier: dict[str, Arrays], data: Dataset, tables: Tables
    ) -> float:
        """How many times as far apart the earlier weights put the quantiles of the latest windows."""
        count = len(self.training.objective.levels)
        batch = tables.examples(tables.locate(data, self._latest(rows, data))).batch
        before, now = (
            np.ptp(self.engine.forward(each[rows.name], batch)[..., :count], axis=3).mean()
            for each in (earlier, self.weights)
        )
        return float(np.clip(before / now, 1 / MOST_WIDENING, MOST_WIDENING)) if now else 1.0

    def _errors(self, rows: TrainingSet, data: Dataset, windows: TrainingWindows) -> Floats:
        loss = self.training.objective.distribution
        assert loss is not None
        batch, _, weight, (actual, *units) = windows.examples(
            windows.tables.locate(data, self._latest(rows, data))
        )
        distribution = distribution_of(loss, self.respond(rows.name, batch), Units(*units))
        return standard_errors(distribution, actual, weight)

    def _latest(self, rows: TrainingSet, data: Dataset) -> Ints:
        """A sample of the latest training windows."""
        grouped = self.grouped(data, rows.train)
        chances = _chances(data, grouped)
        latest = np.flatnonzero(chances >= np.quantile(chances, 1 - LATEST_SHARE))
        return grouped[
            spread_out(latest, max(MOST_LATEST_WINDOWS // self.task.series, FEWEST_LATEST_TIMES))
        ].ravel()

    def _copies(self, horizon: int) -> int:
        feeds_back = self.training.objective.distribution and horizon > self.task.horizon
        return max(FED_BACK_PATHS, self.recipe.paths) if feeds_back else 1

    def _roll(self, name: str, passes: Passes, series: list[str], horizon: int) -> Floats:
        if not (loss := self.training.objective.distribution):
            return super()._roll(name, passes, series, horizon)
        wanted = self.statistic, self.recipe.levels, self.recipe.paths
        return Sampler(loss, partial(self.respond, name), self.errors[name], *wanted).forecast(
            passes, series, horizon
        )

    def _as_forecast(self, origins: Ints, columns: Floats) -> Forecast:
        if not self.training.objective.distribution:
            return super()._as_forecast(origins, columns)
        levels = self.recipe.levels
        point, quantiles, paths = np.split(columns, [1, 1 + len(levels)], axis=3)
        extras = quantiles if levels else None, paths if self.recipe.paths else None
        return Forecast(origins, point[..., 0], self.statistic, levels, *extras)

    def curves(self) -> Arrays:
        if not self.states:
            return {}
        tables = [each.epochs() for each in self.states.values()]
        losses = [each.losses for each in self.states.values()]
        return {"epochs": np.vstack(_same_width(tables)), "losses": np.nanmean(_same_width(losses), axis=0)}

    def save(self) -> Bundle:
        saved = super().save()
        saved.facts["efforts"] = {name: list(each) for name, each in self.efforts.items()}
        saved.facts["widening"] = self.widening
        for replica, weights in enumerate(self.weights.values()):
            saved.arrays.update(nested(f"weights/{replica}", weights))
        saved.arrays.update({f"errors/{replica}": each for replica, each in enumerate(self.errors.values())})
        return saved

    def load(self, saved: Bundle) -> None:
        super().load(saved)
        self.efforts = {name: Effort(*each) for name, each in saved.facts["efforts"].items()}
        self.damping, self.widening = (saved.facts.get(each, {}) for each in ("damping", "widening"))
        names = self.series if self.recipe.per_series else [""]
        self.weights = {name: under(f"weights/{replica}", saved.arrays) for replica, name in enumerate(names)}
        errors = under("errors", saved.arrays)
        self.errors = {name: errors[str(replica)] for replica, name in enumerate(names) if errors}


def _effort(state: TrainingState) -> Effort:
    schedule, step = state.schedule, state.kept_step
    # A cosine schedule ends at 0, so a refit takes the rate from its middle.
    rate = schedule.rates(
        np.array([min(step - 1, schedule.total // 2 if schedule.training.cosine else step)])
    )
    return Effort(step / schedule.epoch_steps, len(schedule.origins), float(rate[0]))


def _continued(schedule: BatchSchedule, effort: Effort, chances: Floats) -> BatchSchedule:
    """The larger the share of new windows, the longer it is, and the higher the rate that it falls from."""
    share = max(REFIT_SHARE, 1 - effort.windows / len(schedule.origins))
    epochs = share * effort.epochs
    if schedule.training.automatic:
        epochs, schedule = max(epochs, FEWEST_REFIT_EPOCHS), replace(schedule, chances=chances)
    training = replace(schedule.training, learning_rate=share * effort.learning_rate, cosine=True, decay=1.0)
    return replace(schedule, training=training, length=math.ceil(epochs * schedule.epoch_steps))


def _chances(data: Dataset, rows: Ints) -> Floats:
    """Of each window, or each of a joint model's times."""
    series = data.series_of(rows.reshape(len(rows), -1)[:, 0])
    firsts, stops = (np.searchsorted(series, series, side) for side in ("left", "right"))
    weights = LATEST_OVER_FIRST ** ((np.arange(1, len(series) + 1) - firsts) / (stops - firsts))
    return weights / weights.sum()


def _same_width(arrays: list[Floats]) -> list[Floats]:
    """Replicas stop at different steps, and some have no validation rows."""
    width = max(each.shape[-1] for each in arrays)
    return [
        np.concatenate([each, np.full((*each.shape[:-1], width - each.shape[-1]), np.nan)], -1)
        for each in arrays
    ]
