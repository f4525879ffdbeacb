"""Training curves as table columns. Where there is a model per series, they are the mean over the models."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from crosscast.arrays import Arrays
from crosscast.metrics import Metric

MOST_LOSS_POINTS = 500


def history_table(curves: Sequence[Arrays], metrics: Mapping[str, Metric]) -> dict[str, Any]:
    watched = ["loss", *(name for name, metric in metrics.items() if not metric.needs_quantiles)]
    columns = ["epoch", "step", "seconds", "train_loss", *(f"validation_{name}" for name in watched)]
    parts = [pd.DataFrame(each["epochs"]) for each in curves if "epochs" in each]
    if not parts:
        return {name: [] for name in columns}
    table = pd.concat(parts).reindex(columns=range(len(columns))).set_axis(columns, axis=1)
    table = table.groupby("epoch", as_index=False).mean().round({"step": 0, "seconds": 3})
    return {str(name): column for name, column in table.astype({"epoch": int, "step": int}).items()}


def loss_table(curves: Sequence[Arrays]) -> dict[str, Any]:
    """The loss at each step; in a long training, the mean of each run of steps up to `step`."""
    parts = [pd.Series(each["losses"]) for each in curves if "losses" in each]
    if not parts:
        return {"step": [], "loss": []}
    losses = pd.concat(parts, axis=1).mean(axis=1).to_numpy()
    starts = np.arange(0, len(losses), -(-len(losses) // MOST_LOSS_POINTS))
    stops = np.append(starts[1:], len(losses))
    return {"step": stops, "loss": (np.add.reduceat(losses, starts) / (stops - starts)).astype(np.float32)}
