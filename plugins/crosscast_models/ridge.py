"""Ridge regression."""

import numpy as np

from crosscast.arrays import Arrays, Floats
from crosscast.models import Regressor, Samples
from crosscast.nn import Task

PENALTIES = np.logspace(-2, 4, 13)
BLOCKS = 3


class Ridge(Regressor):
    """A linear model for each step ahead. By default, cross-validation chooses `alpha`."""

    deterministic = True

    def __init__(self, task: Task, *, alpha: float | None = None) -> None:
        if alpha is not None and alpha <= 0:
            raise ValueError(f"alpha must be above 0, not {alpha}")
        self.alpha, self.overlapping = alpha, task.horizon > 1

    def fit(self, train: Samples, validation: Samples, seed: int) -> Arrays:
        from sklearn import linear_model

        inputs, outputs = train.inputs.astype(np.float64), train.outputs.astype(np.float64)
        if self.alpha or len(outputs) < BLOCKS:
            model = linear_model.Ridge(self.alpha or 1.0)
        elif self.overlapping:
            model = linear_model.Ridge(_penalty_by_blocks(inputs, outputs))
        else:
            model = linear_model.RidgeCV(PENALTIES)
        model.fit(inputs, outputs)
        return {"weights": model.coef_, "bias": np.array([model.intercept_])}

    def predict(self, fitted: Arrays, inputs: Floats) -> Floats:
        return inputs @ fitted["weights"] + fitted["bias"]


def _penalty_by_blocks(inputs: Floats, outputs: Floats) -> float:
    """Neighbouring windows share their errors, so leaving out one at a time would favour a weak penalty."""
    from sklearn import linear_model, model_selection

    penalties, copies = PENALTIES[::2] * 100, np.tile(outputs[:, None], len(PENALTIES[::2]))
    predicted = model_selection.cross_val_predict(linear_model.Ridge(penalties), inputs, copies, cv=BLOCKS)
    return float(penalties[np.argmin(np.mean((predicted - copies) ** 2, axis=0))])
