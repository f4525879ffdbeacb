"""The origins that a job forecasts from, by part. All but the future's are the same for every model."""

import numpy as np

from crosscast.arrays import Ints, spread_out
from crosscast.dataset import Dataset
from crosscast.errors import UserError
from crosscast.experiment.schema import Experiment
from crosscast.forecast.finishing import foreseeable
from crosscast.models.limits import check_forecasts_fit
from crosscast.models.recipe import Recipe
from crosscast.split import Fold
from crosscast.windows.origins import scored_origins

MOST_CALIBRATION_ORIGINS = 10_000
FITTED_SERIES, FITTED_ORIGINS = 20, 300


def fold_origins(experiment: Experiment, data: Dataset, fold: Fold) -> dict[str, Ints]:
    horizon = experiment.window.horizon
    origins = {"test": scored_origins(data, fold.test, horizon, experiment.window.stride)}
    if experiment.split.test != 0 and not len(origins["test"]):
        steps = int((fold.test_stop - fold.test_start).max())
        problem = f"the test part has {steps:,} steps, and no window of horizon {horizon:,} to score."
        fix = "Enlarge split.test, or shorten window.horizon."
        raise UserError(f"too little data: {problem} {fix}", "split.test")
    check_forecasts_fit(len(origins["test"]), horizon, len(data.targets), len(experiment.levels))
    if experiment.levels:
        origins["validation"] = spread_out(
            scored_origins(data, fold.validation, horizon), MOST_CALIBRATION_ORIGINS
        )
        if not len(origins["validation"]):
            raise UserError(
                "quantiles are calibrated on validation rows, and there is not a horizon of them.",
                "split.validation",
            )
    # For the report: the fit at the end of the training rows of the first few series.
    start = np.maximum(
        fold.train_start, fold.validation_start - min(FITTED_ORIGINS * horizon, 10 * FITTED_ORIGINS)
    )
    start[FITTED_SERIES:] = fold.validation_start[FITTED_SERIES:]
    start += (fold.validation_start - start) % horizon
    return origins | {"train": scored_origins(data, (start, fold.validation_start), horizon, horizon)}


def wanted_origins(data: Dataset, recipe: Recipe, origins: dict[str, Ints], final: bool) -> dict[str, Ints]:
    wanted = {part: rows for part, rows in origins.items() if part != "train" or (final and recipe.training)}
    if final:
        wanted["future"] = foreseeable(data, data.observed[1] - 1, recipe.horizon, recipe.future_covariates)
    return wanted
