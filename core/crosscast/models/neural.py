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
from crosscast.models.recipe import Recipe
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
from crosscast.windows.tables import Tables

REFIT_SHARE = 1 / 3
"""A refit goes on from the fitted weights, for at least this share of the epochs that they took."""
FEWEST_REFIT_EPOCHS = 3
LATEST_OVER_FIRST = 20.0
"""How much more often a refit draws a series' latest window than its first, being more like the future."""
LATEST_SHARE, MOST_LATEST_WINDOWS, MOST_WIDENING = 0.15, 256, 2.0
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

    @property
    def statistic(self) -> Statistic:
        objective = self.training.objective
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
        distinct = {id(each.validation): each.validation for each in training_sets}  # seeds share theirs
        validations = {
            key: EpochValidation(self, data, fold, tables, origins, runtime.metrics)
            for key, origins in distinct.items()
            if len(origins)
        }
        self.states, earlier = {}, self.weights
        for each in training_sets:
            validate = validations.get(id(each.validation))
            schedule = BatchSchedule(
                self.training, tables.locate(data, each.train), each.seed, bool(validate)
            )
            if each.name in self.efforts and not validate:
                schedule = _continued(schedule, self.efforts[each.name], data.series_of(each.train))
                start = self.weights[each.name]
            else:
                start = self.engine.initial_weights(each.seed)
                self.efforts.pop(each.name, None)
            self.states[each.name] = TrainingState(schedule, validate, start)
        states = list(self.states.values())
        objective = replace(self.training.objective, expected_steps=sum(each.end for each in states))
        trained = train(self.engine.trainer(tables, objective), states, runtime) if states else []
        self.weights = dict(zip(self.states, trained, strict=True))
        self.widening = {
            each.name: self.widening.get(each.name, 1.0) * self._narrowing(each, earlier, data, tables)
            for each in training_sets
            if each.name in self.efforts and len(objective.levels) > 1
        }
        self.efforts = {name: self.efforts.get(name) or _effort(each) for name, each in self.states.items()}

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
        chances, count = _chances(data.series_of(rows.train)), len(self.training.objective.levels)
        latest = rows.train[chances >= np.quantile(chances, 1 - LATEST_SHARE)]
        batch = tables.examples(tables.locate(data, spread_out(latest, MOST_LATEST_WINDOWS))).batch
        before, now = (
            np.ptp(self.engine.forward(each[rows.name], batch)[..., :count], axis=3).mean()
            for each in (earlier, self.weights)
        )
        return float(np.clip(before / now, 1 / MOST_WIDENING, MOST_WIDENING)) if now else 1.0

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
        return saved

    def load(self, saved: Bundle) -> None:
        super().load(saved)
        self.efforts = {name: Effort(*each) for name, each in saved.facts["efforts"].items()}
        self.damping, self.widening = (saved.facts.get(each, {}) for each in ("damping", "widening"))
        names = self.series if self.recipe.per_series else [""]
        self.weights = {name: under(f"weights/{replica}", saved.arrays) for replica, name in enumerate(names)}


def _effort(state: TrainingState) -> Effort:
    schedule, step = state.schedule, state.kept_step
    # A cosine schedule ends at 0, so a refit takes the rate from its middle.
    rate = schedule.rates(
        np.array([min(step - 1, schedule.total // 2 if schedule.training.cosine else step)])
    )
    return Effort(step / schedule.epoch_steps, len(schedule.origins), float(rate[0]))


def _continued(schedule: BatchSchedule, effort: Effort, series: Ints) -> BatchSchedule:
    """The larger the share of new windows, the longer it is, and the higher the rate that it falls from."""
    share = max(REFIT_SHARE, 1 - effort.windows / len(schedule.origins))
    epochs = share * effort.epochs
    if schedule.training.automatic:
        epochs, schedule = max(epochs, FEWEST_REFIT_EPOCHS), replace(schedule, chances=_chances(series))
    training = replace(schedule.training, learning_rate=share * effort.learning_rate, cosine=True, decay=1.0)
    return replace(schedule, training=training, length=math.ceil(epochs * schedule.epoch_steps))


def _chances(series: Ints) -> Floats:
    """From each window's series, in order."""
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
