"""The simple forecasts that every model has to beat."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from crosscast.arrays import Floats
from crosscast.dataset.stack import HistoryStack


@dataclass(frozen=True)
class Baseline:
    label: str
    season: int = 1
    """It repeats the values this many steps before."""
    steps: int = 1
    """Or it repeats the mean of this many latest rows."""

    def forecast(self, history: HistoryStack, horizon: int) -> Floats:
        """[origins, horizon, targets]"""
        latest = history.latest(horizon, self.season)
        if self.steps == 1:
            return latest
        mean = history.recent_mean(history.values, self.steps)
        return np.where(np.isnan(mean), latest, mean)

    @property
    def entry(self) -> dict[str, Any]:
        """The model entry that makes this forecast."""
        if self.label.startswith("seasonal_naive_"):
            return {"name": "seasonal_naive", "label": self.label, "season": self.season}
        return {"name": self.label}


def baselines_for(seasons: tuple[int, ...], mean_steps: int) -> tuple[Baseline, ...]:
    """The last value, each season, and the recent mean."""
    seasonal = (Baseline("seasonal_naive" + f"_{steps}" * (steps != seasons[0]), steps) for steps in seasons)
    return Baseline("naive"), *seasonal, Baseline("recent_mean", steps=mean_steps)
