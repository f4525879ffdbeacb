"""A sound model of each kind, and variants that each break one rule."""

import itertools
from types import MappingProxyType

import numpy as np

from crosscast import nn
from crosscast.models import Bundle, Model, SeriesModel
from crosscast_models.ridge import Ridge


class Sound(nn.Network):
    def __init__(self, task):
        self.linear = nn.TimeLinear(task.lookback, task.horizon, task.outputs)

    def __call__(self, context, batch):
        return self.linear(context, self.prepare(context, batch.history))

    def prepare(self, context, history):
        return history


class Picky(Sound):
    """Sound too: it turns down the sizes that it cannot take."""

    def __init__(self, task):
        if task.lookback % 8:
            raise ValueError("lookback must be a multiple of 8")
        super().__init__(task)


class OneOutput(Sound):
    def __init__(self, task):
        self.linear = nn.TimeLinear(task.lookback, task.horizon)


class DividesByZero(Sound):
    def prepare(self, context, history):
        return history / context.ops.max(context.ops.abs(history), 1, keepdims=True)


class SpareLayer(Sound):
    def __init__(self, task):
        super().__init__(task)
        self.spare = nn.Linear(2, 2)


class Blind(Sound):
    def prepare(self, context, history):
        return history * 1e-6


class MixesRows(Sound):
    def prepare(self, context, history):
        return history - context.ops.mean(history, 0, keepdims=True)


class Remembers(Sound):
    seen = 0.0

    def prepare(self, context, history):
        if context.training:
            return history
        earlier, self.seen = self.seen, context.ops.mean(history)
        return history + earlier


class IgnoresFuture(Sound):
    uses = ("future",)


class UnsavedState(Sound):
    instances = itertools.count()

    def __init__(self, task):
        super().__init__(task)
        self.offset = 0.01 * next(self.instances)

    def prepare(self, context, history):
        return history + self.offset


class LosesDigits(Sound):
    def prepare(self, context, history):
        return history + 1e6 - 1e6  # exact enough in float64, but not in float32


class Crashes(Sound):
    def prepare(self, context, history):
        return history.no_such_method()


class Neighbours(Sound):
    """Sound and joint: each series also reads those that it is linked to."""

    joint = True
    uses = ("links",)
    defaults = MappingProxyType({"training": {"scope": "joint", "loss": "student_t"}})

    def __init__(self, task):
        super().__init__(task)
        self.task = task
        self.share = nn.Parameter((1,), value=0.3)

    def __call__(self, context, batch):
        ops = context.ops
        grouped = nn.group_series(ops, nn.flatten(ops, self.masked(ops, batch)), self.task)
        others = ops.reshape(self.mix(ops, grouped), (-1, *batch.history.shape[1:]))
        return self.linear(context, batch.history + context[self.share] * others)

    def masked(self, ops, batch):
        return batch.history * nn.presence(ops, batch)[:, None]

    def mix(self, ops, grouped):
        return ops.constant(self.task.adjacency) @ grouped


class Unmasked(Neighbours):
    def masked(self, ops, batch):
        return batch.history


class IgnoresLinks(Neighbours):
    def mix(self, ops, grouped):
        return ops.constant(1 - np.eye(self.task.series)) @ grouped


class KeepsToItself(Neighbours):
    def mix(self, ops, grouped):
        return grouped


class MixesTimes(Neighbours):
    def mix(self, ops, grouped):
        linked = super().mix(ops, grouped)
        return linked + ops.mean(linked, 0, keepdims=True)


class OneSeriesOnly(Neighbours):
    def mix(self, ops, grouped):
        return grouped[:, :1]


class TripsOnGaps(SeriesModel):
    def predict(self, histories):
        return np.array([[each.values.mean(0)] * histories.horizon for each in histories])


class PoolsOrigins(SeriesModel):
    def predict(self, histories):
        return histories.latest() * 0 + histories.latest().mean(0)


class IgnoresPast(SeriesModel):
    uses = ("past",)

    def predict(self, histories):
        return histories.latest()


class PrefersOwnFits(Ridge):
    """Sound, though the scope that it prefers would leave it no static covariate."""

    defaults = MappingProxyType({"training": {"scope": "per_series"}})


class Forgets(Model):
    level = 0.0

    def fit(self, data, fold, runtime):
        self.level = np.nanmean(data.values)

    def forecast(self, data, origins, horizon):
        return np.full((len(origins), horizon, len(data.targets), 1), self.level)

    def save(self):
        return Bundle()

    def load(self, saved):
        pass


class Peeks(Forgets):
    def forecast(self, data, origins, horizon):
        return np.nan_to_num(data.values[data.ahead(origins, horizon)])[..., None]
