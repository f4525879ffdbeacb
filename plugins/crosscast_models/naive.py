"""The baselines that join every run."""

from crosscast.arrays import Floats
from crosscast.models import Histories, SeriesModel
from crosscast.nn import Task


class Naive(SeriesModel):
    """Repeats the last value."""

    baseline = True
    has_lookback = False

    def predict(self, histories: Histories) -> Floats:
        return histories.latest()


class SeasonalNaive(SeriesModel):
    """Repeats the last season: by default a day of hours, a week of days or a year of weeks or months."""

    baseline = True
    has_lookback = False

    def __init__(self, task: Task, *, season: int | None = None) -> None:
        if season is not None and season < 1:
            raise ValueError(f"season must be at least 1, not {season}")
        self.season = season or task.season

    def predict(self, histories: Histories) -> Floats:
        return histories.latest(self.season)


class RecentMean(SeriesModel):
    """Repeats the mean of the last `steps` rows. By default, as many as did best in training."""

    baseline = True
    has_lookback = False

    def __init__(self, task: Task, *, steps: int | None = None) -> None:
        if steps is not None and steps < 1:
            raise ValueError(f"steps must be at least 1, not {steps}")
        self.steps = steps or task.memory

    def predict(self, histories: Histories) -> Floats:
        return histories.recent_mean(self.steps)
