"""The checks for a model that is not a network. They drive it as a job does."""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from crosscast.abilities import Abilities
from crosscast.arrays import Floats, Ints
from crosscast.bundle import Bundle
from crosscast.check.outcome import CheckError, require, require_same, skip_unless, through_a_file
from crosscast.dataset import Covariate, Dataset, TimeGrid
from crosscast.errors import JobError
from crosscast.evaluate.backtest import backtest
from crosscast.evaluate.job import Job
from crosscast.evaluate.origins import fold_origins
from crosscast.execute.executor import Failed
from crosscast.experiment.schema import Experiment, ModelEntry
from crosscast.experiment.validation import validate
from crosscast.features.evidence import Evidence
from crosscast.features.screening import ScreenedData
from crosscast.forecast.forecast import Forecast
from crosscast.metrics.builtin import mae
from crosscast.models.fitted import FittedModel
from crosscast.models.model import Model
from crosscast.models.recipe import Recipe
from crosscast.models.resolve import Resolver
from crosscast.models.running import build_model, raw_forecast
from crosscast.plugins import Plugins
from crosscast.split.folds import make_folds
from crosscast.train.backend import Backend
from crosscast.train.runtime import Runtime

DAYS = TimeGrid("D", "2024-01-01", "tick", 86_400_000_000)
MONTHS = TimeGrid("MS", "2020-01-01", "month")


Forecasting = Callable[[Dataset, Ints], Forecast]


class Example(NamedTuple):
    data: Dataset
    job: Job

    @property
    def origins(self) -> Ints:
        """Three in each series' test part."""
        return (self.job.fold.test_start[:, None] + np.array([-1, 1, 4])).ravel()


def simulated_examples(name: str, model: type, options: Mapping[str, Any], plugins: Plugins) -> list[Example]:
    """Two daily series of two targets, with covariates and quantiles; and a short, bare, monthly one."""
    entry, examples = validate(ModelEntry, {**options, "name": name}), []
    # Or the model's `defaults` would decide: these series are not aligned for a joint batch, nor counts.
    training = {"scope": "global", "loss": "mse"}
    for data, horizon, quantiles in (
        (_simulate(DAYS, (173, 151), 2, Abilities.of(model).uses), 3, [0.1, 0.9]),
        (_simulate(MONTHS, (53,), 1, ()), 1, []),
    ):
        shared = {"data": {"target": data.targets}, "split": {"test": 9, "by": "series"}, "metrics": "mae"}
        window = {"horizon": horizon, "stride": 1}
        experiment = Experiment.model_validate(
            shared | {"window": window, "quantiles": quantiles, "training": training}
        )
        data = data.extended(horizon)
        (fold,) = make_folds(data, experiment, plugins)
        recipe = Resolver(experiment, Evidence(data, fold), plugins).resolve(entry, model, "")
        origins = fold_origins(experiment, data, fold, fold, mae)
        examples.append(
            Example(data, Job(_bare(recipe), fold, origins, {"mae": mae}, {}, fold, catch_up=False))
        )
    return examples


def _bare(recipe: Recipe) -> Recipe:
    """With no refit and no post-processing, which could hide the model's own faults."""
    return replace(recipe, refit=False, postprocess=(), members=tuple(map(_bare, recipe.members)))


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
    """Each check is a method. Those that it lacks are for networks."""

    def __init__(self, examples: list[Example], backend: Backend | None) -> None:
        self.example, *self.others = examples
        self.backend = backend

    def shapes(self) -> None:
        for example in self.example, *self.others:
            model = self._model if example is self.example else self._fit(example)
            try:
                model(example.data, example.origins)
            except JobError as error:
                raise CheckError(str(error)) from None

    def independent_rows(self) -> None:
        problem = "the forecast from an origin depends on which others are asked for"
        for chosen in slice(1), slice(-1, None):
            require_same(self._forecast(self.example.data, chosen), self._expected[chosen], problem)

    def no_lookahead(self) -> None:
        data, earliest = self.example.data, slice(None, None, 3)
        before = self._forecast(data, earliest)
        after = self._forecast(data.hidden_from(self.example.origins[earliest] + 1), earliest)
        require_same(after, before, "the forecast changed when the rows after its origin were blanked")

    def covariates(self) -> None:
        data = self.example.data
        skip_unless(data.covariates, "its `uses` names no covariate")
        for chosen in data.covariates:
            covariates = tuple(
                replace(each, values=-each.values) if each is chosen else each for each in data.covariates
            )
            changed = self._forecast(replace(data, covariates=covariates), slice(None))
            admitted = any(
                chosen.name in note for note in self._model(data, self.example.origins).notes
            )  # as under some of its options
            require(
                admitted or not np.array_equal(changed, self._expected),
                f'it declares "{chosen.role}" in `uses`, but ignores it and adds no note that names it',
            )

    def save_and_load(self) -> None:
        data, job = self.example
        if job.recipe.members:
            saved = self._ensemble
        else:
            saved = FittedModel(job.recipe, {(0, len(data.series)): self._single.save()}, {})
        forecast = self._calling(_reloaded(saved))(data, self.example.origins)
        problem = "a new instance that loaded the saved state forecasts differently"
        require_same(_values(forecast), self._expected, problem)

    def _fit(self, example: Example) -> Forecasting:
        job = example.job
        if job.recipe.members:
            return self._calling(self._ensemble if example is self.example else self._combined(example))
        model = self._single if example is self.example else self._fitted(example)
        return lambda data, origins: raw_forecast(
            model, ScreenedData.unmarked(data), origins, job.recipe.horizon
        )

    def _fitted(self, example: Example) -> Model:
        data, job = example
        model = build_model(job.recipe, self.backend)
        model.fit(data.hidden_from(job.fold.test_start), job.fold, Runtime(metrics=job.metrics))
        return model

    def _combined(self, example: Example) -> FittedModel:
        data, job = example
        if self.backend:
            job = replace(job, backend="given", backend_class=type(self.backend), device=self.backend.device)
        ((_, result),) = backtest(ScreenedData.unmarked(data), [job])
        if isinstance(result, Failed):
            raise CheckError(result.cause)
        assert result.model
        return result.model

    def _calling(self, model: FittedModel) -> Forecasting:
        return lambda data, origins: model.forecast(
            ScreenedData.unmarked(data), origins, model.recipe.horizon, self.backend, data.series
        )

    def _forecast(self, data: Dataset, chosen: slice) -> Floats:
        return _values(self._model(data, self.example.origins[chosen]))

    @cached_property
    def _single(self) -> Model:
        return self._fitted(self.example)

    @cached_property
    def _ensemble(self) -> FittedModel:
        return self._combined(self.example)

    @cached_property
    def _model(self) -> Forecasting:
        return self._fit(self.example)

    @cached_property
    def _expected(self) -> Floats:
        return self._forecast(self.example.data, slice(None))


def _values(forecast: Forecast) -> Floats:
    return forecast.point if forecast.quantiles is None else forecast.quantiles


def _reloaded(model: FittedModel) -> FittedModel:
    """After its state has been through the formats of a run folder."""
    parts = {
        span: Bundle(json.loads(json.dumps(each.facts)), through_a_file(each.arrays))
        for span, each in model.parts.items()
    }
    return replace(
        model, parts=parts, members=tuple((weight, _reloaded(each)) for weight, each in model.members)
    )
