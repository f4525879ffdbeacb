"""A plain forecaster, which needs no framework."""

import numpy as np

from crosscast.arrays import Floats
from crosscast.models import Histories, SeriesModel
from crosscast.nn import Task, require_positive


class RecentMedian(SeriesModel):
    """The median of the last `steps` values."""

    estimates = "median"

    def __init__(self, task: Task, *, steps: int = 7) -> None:
        require_positive(steps=steps)
        self.steps = steps

    def predict(self, histories: Histories) -> Floats:
        medians = np.array([np.nanmedian(each.values[-self.steps :], axis=0) for each in histories])[:, None]
        return np.where(np.isnan(medians), histories.latest(), medians)  # after a long gap, the last value
