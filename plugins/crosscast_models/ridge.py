"""Ridge regression."""

import numpy as np

from crosscast.arrays import Arrays, Floats
from crosscast.models import Regressor, Samples
from crosscast.nn import Task

PENALTIES = np.logspace(-2, 4, 13)


class Ridge(Regressor):
    """A linear model for each step ahead. By default, leave-one-out error chooses `alpha`."""

    deterministic = True

    def __init__(self, task: Task, *, alpha: float | None = None) -> None:
        if alpha is not None and alpha <= 0:
            raise ValueError(f"alpha must be above 0, not {alpha}")
        self.alpha = alpha

    def fit(self, train: Samples, validation: Samples, seed: int) -> Arrays:
        from sklearn import linear_model

        chosen = self.alpha or len(train.outputs) < 3  # too few rows to leave one out
        model = linear_model.Ridge(self.alpha or 1.0) if chosen else linear_model.RidgeCV(PENALTIES)
        model.fit(train.inputs.astype(np.float64), train.outputs.astype(np.float64))
        return {"weights": model.coef_, "bias": np.array([model.intercept_])}

    def predict(self, fitted: Arrays, inputs: Floats) -> Floats:
        return inputs @ fitted["weights"] + fitted["bias"]
