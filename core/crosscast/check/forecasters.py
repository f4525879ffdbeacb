"""The checks for a model that is not a network. They drive it as a job does."""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from crosscast.arrays import Floats, Ints
from crosscast.bundle import Bundle
from crosscast.check.outcome import require, require_same, through_a_file
from crosscast.dataset import Covariate, Dataset, TimeGrid
from crosscast.experiment.schema import Experiment, ModelEntry
from crosscast.experiment.validation import validate
from crosscast.features.evidence import Evidence
from crosscast.metrics.builtin import mae
from crosscast.models.kinds import build_model
from crosscast.models.model import Model
from crosscast.models.recipe import Recipe
from crosscast.models.resolve import Resolver
from crosscast.models.traits import trait
from crosscast.plugins import Plugins
from crosscast.split import Fold, make_folds
from crosscast.train.backend import Backend
from crosscast.train.runtime import Runtime

DAYS = TimeGrid("D", "2024-01-01", "tick", 86_400_000_000)
MONTHS = TimeGrid("MS", "2020-01-01", "month")


class Case(NamedTuple):
    data: Dataset
    fold: Fold
    recipe: Recipe

    @property
    def origins(self) -> Ints:
        """Three in each series' test part."""
        return (self.fold.test_start[:, None] + np.array([-1, 1, 4])).ravel()


def simulated_cases(name: str, model: type, options: Mapping[str, Any], plugins: Plugins) -> list[Case]:
    """Two daily series of two targets, with covariates and quantiles; and a short, bare, monthly one."""
    entry, cases = validate(ModelEntry, {**options, "name": name}), []
    for data, settings in (
        (
            _simulate(DAYS, (173, 151), 2, trait(model, "uses")),
            {"window": {"horizon": 3}, "quantiles": [0.1, 0.9]},
        ),
        (_simulate(MONTHS, (53,), 1, ()), {}),
    ):
        shared = {"data": {"target": data.targets}, "split": {"test": 9, "by": "series"}, "metrics": "mae"}
        experiment = Experiment.model_validate(shared | settings)
        (fold,) = make_folds(data, experiment, plugins)
        recipe = Resolver(experiment, Evidence(data, fold), plugins).settle(entry, model, "")
        cases.append(Case(data, fold, recipe))
    return cases


def _simulate(grid: TimeGrid, lengths: tuple[int, ...], targets: int, uses: tuple[str, ...]) -> Dataset:
    """Seasonal series with one gap, which every covariate moves enough for any learner to notice."""
    random, steps = np.random.default_rng(0), np.concatenate([np.arange(each) for each in lengths])
    given = {
        "past": random.normal(size=len(steps)),
        "future": random.normal(size=len(steps)),
        "static": 1 - 2.0 * np.arange(len(lengths)),
    }
    effects = {
        "past": np.roll(given["past"], 1),
        "future": given["future"],
        "static": np.repeat(given["static"], lengths) * (steps % 7 > 4),
    }
    signal = (
        20
        + np.sin(2 * np.pi * steps / grid.season)
        + sum(2 * effects[role] for role in effects if role in uses)
    )
    values = signal[:, None] * np.arange(1, targets + 1) + random.normal(0, 0.1, (len(steps), targets))
    values[17] = np.nan
    covariates = tuple(
        Covariate(f"{role}_input", role, given[role]) for role in ("past", "future", "static") if role in uses
    )
    names = tuple("ab"[: len(lengths)])
    return Dataset(grid, names, np.cumsum([0, *lengths]), steps, tuple("yz"[:targets]), values, covariates)


class ForecasterChecks:
    applicable = ("shapes", "independent_rows", "no_lookahead", "covariates", "save_and_load")

    def __init__(self, cases: list[Case], backend: Backend | None) -> None:
        self.case, *self.others = cases
        self.backend = backend

    def shapes(self) -> None:
        for case in self.case, *self.others:
            model = self._model if case is self.case else self._fit(case)
            forecast = model.forecast(case.data, case.origins, case.recipe.horizon)
            expected = (len(case.origins), case.recipe.horizon, case.recipe.targets)
            allowed = [(*expected, outputs) for outputs in (1, len(case.recipe.levels)) if outputs]
            require(forecast.shape in allowed, f"it returned the shape {forecast.shape}, not {allowed[-1]}")
            require(
                np.isfinite(forecast).all(), "a forecast is not finite. Does it allow for NaN in the history?"
            )

    def independent_rows(self) -> None:
        problem = "the forecast from an origin depends on which others are asked for"
        for chosen in slice(1), slice(-1, None):
            require_same(self._forecast(self.case.data, chosen), self._expected[chosen], problem)

    def no_lookahead(self) -> None:
        data, earliest = self.case.data, slice(None, None, 3)
        before = self._forecast(data, earliest)
        after = self._forecast(data.hidden_from(self.case.origins[earliest] + 1), earliest)
        require_same(after, before, "the forecast changed when the rows after its origin were blanked")

    def covariates(self) -> None:
        data = self.case.data
        for chosen in data.covariates:
            covariates = tuple(
                replace(each, values=-each.values) if each is chosen else each for each in data.covariates
            )
            changed = self._forecast(replace(data, covariates=covariates), slice(None))
            admitted = any(chosen.name in note for note in self._model.notes)  # as under some of its options
            require(
                admitted or not np.array_equal(changed, self._expected),
                f'it declares "{chosen.role}" in `uses`, but ignores it and adds no note that names it',
            )

    def save_and_load(self) -> None:
        saved, case = self._model.save(), self.case
        copy = build_model(case.recipe, self.backend)
        copy.load(Bundle(json.loads(json.dumps(saved.facts)), through_a_file(saved.arrays)))
        forecast = copy.forecast(case.data, case.origins, case.recipe.horizon)
        require_same(
            forecast, self._expected, "a new instance that loaded the saved state forecasts differently"
        )

    def _fit(self, case: Case) -> Model:
        model = build_model(case.recipe, self.backend)
        model.fit(case.data.hidden_from(case.fold.test_start), case.fold, Runtime(metrics={"mae": mae}))
        return model

    def _forecast(self, data: Dataset, chosen: slice) -> Floats:
        return self._model.forecast(data, self.case.origins[chosen], self.case.recipe.horizon)

    @cached_property
    def _model(self) -> Model:
        return self._fit(self.case)

    @cached_property
    def _expected(self) -> Floats:
        return self._forecast(self.case.data, slice(None))
