"""A sound model of each kind, and variants that each break one rule."""

import itertools

import numpy as np

from crosscast import nn
from crosscast.models import Bundle, Model, SeriesModel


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
        earlier, self.seen = self.seen, float(history.mean())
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


class FrameworkHabit(Sound):
    def prepare(self, context, history):
        return history / (1 + history.std(1, keepdims=True))  # unbiased in torch, biased in NumPy


class Crashes(Sound):
    def prepare(self, context, history):
        return history.no_such_method()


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
