"""An experiment's folds, with the checks that every split must pass."""

import numpy as np

from crosscast.dataset import Dataset
from crosscast.errors import UserError
from crosscast.experiment.presets import combine
from crosscast.experiment.schema import Experiment
from crosscast.plugins import Plugins
from crosscast.plugins.options import checked_options
from crosscast.split.fold import Fold
from crosscast.split.holdout import FEWEST_SPARE_ROWS

TEST_SHARE = 0.2


def make_folds(data: Dataset, experiment: Experiment, plugins: Plugins) -> list[Fold]:
    settings, horizon = experiment.split, experiment.window.horizon
    if settings.test == "auto":
        settings = settings.model_copy(update={"test": _automatic_test(data, horizon, settings.folds)})
    refits = any(combine(experiment.training, entry.training).refit for entry in experiment.model)
    if settings.test == 0 and settings.validation == "auto" and not (refits or experiment.quantiles):
        settings = settings.model_copy(update={"validation": 0})  # or the last rows would never be trained on
    method = plugins["split"].get(settings.method, "split.method")
    split = method(**checked_options(method, settings.options, "split.options"))
    folds: list[Fold] = split.folds(data, settings, horizon)
    for fold in folds:
        if (np.diff([data.starts, *fold.bounds, data.stops], axis=0) < 0).any():
            raise UserError(
                f'"{settings.method}" gave parts that overlap or leave their series.', "split.method"
            )
    return folds


def _automatic_test(data: Dataset, horizon: int, folds: int) -> float:
    """A share of the rows, and at least a horizon; none where that would leave nothing to learn from."""
    longest = int((data.observed[1] - data.starts).max())
    if round(TEST_SHARE * longest) >= horizon:
        return TEST_SHARE
    return horizon if folds > 1 or longest >= 2 * horizon + FEWEST_SPARE_ROWS else 0
