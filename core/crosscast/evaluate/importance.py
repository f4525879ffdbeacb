"""Permutation importance: how much worse the scored model forecasts the test once a covariate is shuffled."""

import zlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from crosscast.dataset import Covariate, Dataset
from crosscast.models.recipe import Recipe

SHUFFLES = 3
PREFIX = "shuffled-"


def shuffles(data: Dataset, recipe: Recipe) -> dict[str, str]:
    """The name of each shuffle, which is the same for every model, and its covariate."""
    return {
        f"{PREFIX}{index}-{turn}": each.name
        for index, each in enumerate(data.covariates)
        if each.name in recipe.covariates()
        for turn in range(SHUFFLES)
    }


def shuffled_datasets(data: Dataset, recipe: Recipe) -> Iterator[tuple[str, Dataset]]:
    """Every model meets the same ones, so that an ensemble's members can be combined on them."""
    for shuffle, name in shuffles(data, recipe).items():
        covariates = (
            _shuffled(each, data, shuffle) if each.name == name else each for each in data.covariates
        )
        yield shuffle, replace(data, covariates=tuple(covariates))


def _shuffled(covariate: Covariate, data: Dataset, key: str) -> Covariate:
    """Within each series, seeded by its name so that dividing a job changes nothing. Blanks stay in place."""
    values = covariate.values.copy()
    spans = [("", slice(None))] if covariate.role == "static" else zip(data.series, data.spans(), strict=True)
    for series, span in spans:
        known = ~np.isnan(own := values[span])
        own[known] = np.random.default_rng(zlib.crc32(f"{key} {series}".encode())).permutation(own[known])
    return replace(covariate, values=values)
