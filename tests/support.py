"""Small tables, and models that take the whole pipeline with no framework."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import crosscast
from crosscast.bundle import nested, under
from crosscast.dataset import Dataset, TimeGrid
from crosscast.models.windowed import WindowModel
from crosscast.read.sniff.gridding import grid_from

EXPERIMENTS = Path(__file__).parents[1] / "experiments"
BASELINES = ["naive", "seasonal_naive", "recent_mean"]
"""Those that join a run on `shop`."""


class Echo(WindowModel):
    """Ridge regression on everything in a batch, so that any input which leaks moves its forecast."""

    uses = ("past", "future", "static")
    context_seasons = 0

    def learn(self, data, fold, tables, training_sets, runtime):
        self.weights = {}
        for training_set in training_sets:
            batch, target, *_ = tables.examples(tables.locate(data, training_set.train))
            inputs, outputs = _flat(batch), target.reshape(len(target), -1)
            gram = inputs.T @ inputs + np.eye(inputs.shape[1])
            noise = np.random.default_rng(training_set.seed).normal(
                0, 1e-3, (inputs.shape[1], outputs.shape[1])
            )
            self.weights[training_set.name] = np.linalg.solve(gram, inputs.T @ outputs) + noise

    def respond(self, name, batch):
        return (_flat(batch) @ self.weights[name]).reshape(-1, self.task.horizon, self.task.targets, 1)

    def save(self):
        saved = super().save()
        saved.arrays.update(nested("weights", self.weights))
        return saved

    def load(self, saved):
        super().load(saved)
        self.weights = under("weights", saved.arrays)


def _flat(batch):
    rows = len(batch.history)
    return np.hstack([np.ones((rows, 1)), *(each.reshape(rows, each.size // rows) for each in batch)])


def shop(lengths=(70, 70, 70), seed=0):
    """Simulated daily sales. The series end together, and answer to the price."""
    random, parts = np.random.default_rng(seed), []
    for index, length in enumerate(lengths):
        dates = pd.date_range(end="2024-03-31", periods=length)
        price = random.uniform(1, 3, length).round(2)
        level = (index + 1) * (40 + 8 * np.sin(dates.day_of_week.to_numpy()) - 5 * price)
        columns = {
            "date": dates,
            "item": f"item{index}",
            "sales": (level + random.normal(0, 1, length)).round(2),
            "price": price,
            "visits": random.normal(100, 10, length).round(1),
            "sky": random.choice(["sun", "rain"], length),
            "size": "large" if index % 2 else "small",
        }
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts, ignore_index=True)


def single(values, start="2020-01-01", frequency="D"):
    return pd.DataFrame({"date": pd.date_range(start, periods=len(values), freq=frequency), "sales": values})


def run(frame, settings=None, **arguments):
    """`Echo` on the table's sales, in this process, with these dotted keys changed."""
    data = {"target": "sales", "time": "date", "series": ["item"] if "item" in frame else []}
    experiment = {"data": data, "model": Echo, "executor": "inline"}
    out = arguments.pop("out", None) or tempfile.mkdtemp(dir=Path.cwd())
    return crosscast.run(experiment, frame, settings=settings, out=out, report=False, **arguments)


def of(table, model="echo"):
    return table[table["model"] == model].reset_index(drop=True)


def scores(result):
    return result.metrics.drop(columns="train_seconds")


def saved_arrays(result, model="echo"):
    return next(iter(result.predictor(model).model.parts.values())).arrays


def dataset(*series, frequency=None):
    """One target, without the reader."""
    lengths = [len(each) for each in series]
    return Dataset(
        grid_from(frequency, "2000-01-01", None) if frequency else TimeGrid("row"),
        tuple(f"s{index}" for index in range(len(series))),
        np.cumsum([0, *lengths]),
        np.concatenate([np.arange(length) for length in lengths]),
        ("y",),
        np.concatenate(series, dtype=float)[:, None],
    )


def only(monkeypatch, *names):
    """Gives `auto` just these members beside the baselines."""
    monkeypatch.setattr("crosscast_models.auto.Auto.pool", lambda self, choices: names)
    monkeypatch.setattr("crosscast_models.auto.Auto._chronos", lambda self, choices: [])
