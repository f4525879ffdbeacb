"""Simulated shops, and models fitted on them in this process."""

import json

import numpy as np
import pandas as pd

from crosscast.bundle import Bundle
from crosscast.experiment.schema import Experiment
from crosscast.features.evidence import Evidence
from crosscast.evaluate.job import Job, open_backend
from crosscast.evaluate.tasks import run_job
from crosscast.metrics.builtin import mae
from crosscast.models import Runtime
from crosscast.models.kinds import build_model
from crosscast.models.resolve import Resolver
from crosscast.plugins import Plugins
from crosscast.plugins.local import load_plugins
from crosscast.read import read_dataset
from crosscast.split import make_folds
from crosscast.windows.origins import scored_origins

HORIZON = 3


def shops(names="ab", days=120, seed=0):
    """Daily sales with a weekly cycle, a trend and a price that lowers them."""
    random, day, tables = np.random.default_rng(seed), np.arange(days), []
    for name in names:
        price = random.choice([8.0, 10.0], days)
        sales = 100 + 0.1 * day + 10 * np.sin(2 * np.pi * day / 7) - 3 * price + random.normal(size=days)
        dates = pd.date_range("2024-01-01", periods=days)
        tables.append(pd.DataFrame({"shop": name, "day": dates, "sales": sales, "price": price}))
    return pd.concat(tables, ignore_index=True)


def settings(model, data=None, **sections):
    columns = {"path": "shops.csv", "time": "day", "series": "shop", "target": "sales"} | (data or {})
    return {"data": columns, "window": {"horizon": HORIZON}, "split": {"test": 12}, "model": model} | sections


class Rig:
    def __init__(self, model, table=None, plugins=(), **sections):
        self.plugins = load_plugins(plugins)
        self.experiment = Experiment.model_validate(settings(model, **sections))
        self.data = self.read(shops() if table is None else table)
        self.fold = make_folds(self.data, self.experiment, self.plugins)[0]
        entry = self.experiment.model[0]
        resolver = Resolver(self.experiment, Evidence(self.data, self.fold), self.plugins)
        self.recipe = resolver.settle(entry, self.plugins["model"].get(entry.name), "model")
        self.origins = scored_origins(self.data, self.fold.test, self.recipe.horizon)
        self.backend_class = self.plugins["backend"].get("torch") if self.recipe.needs_backend else None
        self.backend = self.backend_class and open_backend(self.backend_class, "cpu", 1)

    def read(self, table):
        data = read_dataset(self.experiment.data, Plugins(), table).dataset
        return data.extended(self.experiment.window.horizon)

    def fit(self):
        model = build_model(self.recipe, self.backend)
        model.fit(self.data.hidden_from(self.fold.test_start), self.fold, Runtime(0, {"mae": mae}))
        return model

    def job(self, **origins):
        origins = {"test": self.origins} | origins
        job = Job(self.recipe, "none", "cpu", 0, 0, self.fold, origins, {"mae": mae}, self.backend_class)
        return run_job(self.data, job, lambda message: None)

    def forecast(self, model):
        return model.forecast(self.data, self.origins, self.recipe.horizon)

    def error(self, model):
        actual = self.data.values[self.data.ahead(self.origins, self.recipe.horizon)]
        return np.nanmean(np.abs(self.forecast(model)[..., 0] - actual))

    def reloaded(self, model):
        saved, fresh = model.save(), build_model(self.recipe, self.backend)
        assert all(array.dtype.kind in "fiub" for array in saved.arrays.values())
        fresh.load(Bundle(json.loads(json.dumps(saved.facts, allow_nan=False)), saved.arrays))
        return fresh
