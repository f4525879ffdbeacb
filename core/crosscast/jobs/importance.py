"""Permutation importance: how much worse the scored model forecasts the test once a covariate is shuffled."""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from crosscast.arrays import Floats, Ints, spread_out
from crosscast.dataset import Covariate, Dataset
from crosscast.forecast.calibration import Calibration
from crosscast.forecast.finishing import finish
from crosscast.metrics import Metric
from crosscast.metrics.scoring import Targets
from crosscast.models.recipe import Recipe

PART = "importance"
SHUFFLES = 3
MOST_ORIGINS, MOST_TARGETS = 2_000, 200_000


def sampled_origins(test: Ints, recipe: Recipe) -> dict[str, Ints]:
    most = min(MOST_ORIGINS, 1 + MOST_TARGETS // (recipe.horizon * recipe.targets))
    return {PART: spread_out(test, most)} if len(test) else {}


def covariates_used(recipe: Recipe) -> list[str]:
    own = [each.name for each in recipe.features.inputs if not (each.role == "static" and recipe.per_series)]
    return list(dict.fromkeys(own + [name for each in recipe.members for name in covariates_used(each)]))


def shuffled_datasets(data: Dataset, recipe: Recipe, seed: int) -> Iterator[tuple[str, Dataset]]:
    """Each with the name of the part that is forecast from it."""
    for part, name in _parts(recipe):
        covariates = (
            _shuffled(each, data, f"{seed} {part}") if each.name == name else each for each in data.covariates
        )
        yield part, replace(data, covariates=tuple(covariates))


def importance_table(
    data: Dataset,
    targets: Targets,
    recipe: Recipe,
    metric: Metric,
    raw: Callable[[str], Floats],
    calibration: Calibration | None,
) -> dict[str, Any]:
    """A row for each shuffle, with the worsening in percent. `raw` gives the forecasts of a part."""

    def score(part: str) -> float:
        forecast = finish(data, targets.origins, raw(part), calibration)
        return targets.score(forecast, recipe.levels, {"": metric})[""].overall

    before, after = score(PART), np.array([score(part) for part, _ in _parts(recipe)])
    worsening = (after - before) / abs(before or np.nan) * (100 if metric.better == "lower" else -100)
    return {
        "covariate": [name for _, name in _parts(recipe)],
        "score": before,
        "shuffled": after,
        "worsening": worsening,
    }


def _parts(recipe: Recipe) -> list[tuple[str, str]]:
    names = enumerate(covariates_used(recipe))
    return [(f"shuffled-{index}-{turn}", name) for index, name in names for turn in range(SHUFFLES)]


def _shuffled(covariate: Covariate, data: Dataset, key: str) -> Covariate:
    """Within each series, seeded by its name so that dividing a job changes nothing. Blanks stay in place."""
    values = covariate.values.copy()
    spans = [("", slice(None))] if covariate.role == "static" else zip(data.series, data.spans(), strict=True)
    for series, span in spans:
        known = ~np.isnan(own := values[span])
        own[known] = np.random.default_rng(zlib.crc32(f"{key} {series}".encode())).permutation(own[known])
    return replace(covariate, values=values)
