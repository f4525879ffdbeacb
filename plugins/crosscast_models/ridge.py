"""Ridge regression."""

import numpy as np

from crosscast.arrays import Arrays, Floats
from crosscast.models import Regressor, Samples
from crosscast.nn import Task

PENALTIES, BLOCK_PENALTIES = np.logspace(-2, 4, 13), np.logspace(0, 6, 7)
BLOCKS = 3
ROWS_AT_ONCE = 2048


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
            model = linear_model.Ridge(self.alpha or 1.0, copy_X=False)
        elif self.overlapping:
            model = linear_model.Ridge(penalty_by_blocks(inputs, outputs), copy_X=False)
        else:
            model = linear_model.RidgeCV(PENALTIES)
        model.fit(inputs, outputs)
        return {"weights": model.coef_, "bias": np.array([model.intercept_])}

    def predict(self, fitted: Arrays, inputs: Floats) -> Floats:
        return inputs @ fitted["weights"] + fitted["bias"]


def penalty_by_blocks(inputs: Floats, outputs: Floats) -> float:
    """Neighbouring windows share their errors, so leaving out one at a time would favour a weak penalty.

    Every fit and every held-out error follows from the blocks' sums of products, so each row is read once.
    """
    center = np.array([0, *inputs.mean(axis=0), outputs.mean()])
    products = np.zeros((BLOCKS, len(center), len(center)))
    for block, rows in zip(products, np.array_split(np.arange(len(outputs)), BLOCKS), strict=True):
        for part in np.array_split(rows, 1 + len(rows) // ROWS_AT_ONCE):
            table = np.column_stack([np.ones(len(part)), inputs[part], outputs[part]]) - center
            block += table.T @ table
    penalised = np.diag(np.arange(len(center) - 1) > 0)  # all but the intercept

    def error(penalty: float, held_out: Floats) -> float:
        rest = products.sum(axis=0) - held_out
        # Beside very large inputs the penalty would vanish in rounding, and leave the system singular.
        ridge = penalised * (penalty + 1e-13 * rest.diagonal()[:-1])
        weights = np.append(np.linalg.solve(rest[:-1, :-1] + ridge, rest[:-1, -1]), -1)
        return weights @ held_out @ weights

    return float(min(BLOCK_PENALTIES, key=lambda penalty: sum(error(penalty, each) for each in products)))
