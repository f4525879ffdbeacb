"""A weighted mean of other models."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from crosscast.arrays import Floats, Ints, spread_out
from crosscast.bundle import Bundle, nested, under
from crosscast.dataset import Dataset
from crosscast.errors import JobError
from crosscast.forecast.finishing import check_finite, finish
from crosscast.metrics import Metric
from crosscast.metrics.builtin import mae
from crosscast.metrics.scoring import Targets
from crosscast.models import Model, Recipe, Runtime
from crosscast.models.kinds import build_model
from crosscast.split import Fold
from crosscast.train.backend import Backend
from crosscast.windows.origins import scored_origins
from crosscast_models.weighting import Judge, choose_weights

if TYPE_CHECKING:
    from crosscast.plugins import Plugins

MOST_ORIGINS, MOST_VALUES = 4096, 100_000


class Ensemble(Model):
    """The weighted mean of `members`, with weights chosen on the validation rows."""

    def __init__(
        self,
        recipe: Recipe,
        backend: Backend | None,
        *,
        members: list[str | dict[str, Any]],
        catch_up: bool = True,
    ) -> None:
        super().__init__(recipe, backend)
        labels = [each.label for each in recipe.members]
        if not labels:
            raise ValueError("members must name at least one model")
        if twice := [label for label in labels if labels.count(label) > 1]:
            raise ValueError(f'two members are called "{twice[0]}". Give one another `label`')
        self.catches_up = catch_up
        self.models: dict[str, Model] = {}
        self.weights: dict[str, float] = {}

    @classmethod
    def members(cls, options: Mapping[str, Any], plugins: "Plugins") -> list[Any]:
        return options["members"]

    def attempt(self, member: Recipe, work: Callable[[Runtime], None], runtime: Runtime) -> bool:
        """Do a member's work, and say whether it stays. These were asked for, so a failure is the job's."""
        work(runtime)
        return True

    def candidates(self, data: Dataset) -> list[Recipe]:
        return list(self.recipe.members)

    def fit(self, data: Dataset, fold: Fold, runtime: Runtime) -> None:
        horizon = self.recipe.horizon
        _, metric = _ranking(runtime)
        most = min(MOST_ORIGINS, max(64, MOST_VALUES // horizon // self.recipe.targets))
        origins = _sample(data, scored_origins(data, fold.validation, horizon), most, metric.per_series)
        # With no validation rows, one forecast still shows whether a member works at all.
        tried = origins if len(origins) else fold.test_start[[np.argmax(fold.test_start - data.starts)]] - 1
        candidates, forecasts, self.models = self.candidates(data), {}, {}
        for index, member in enumerate(candidates):

            def work(stage: Runtime, member: Recipe = member) -> None:
                model = build_model(member, self.backend)
                model.fit(data, fold, stage)
                forecasts[member.label] = self._validate(model, data, tried, stage)
                self.models[member.label] = model

            self.attempt(member, work, _stage(runtime, member, index, len(candidates)))
        if len(origins) and self.models:
            self._weigh(np.array(list(forecasts.values())), data, fold, origins, runtime)
        else:
            learners = [label for label, model in self.models.items() if not model.recipe.baseline]
            self._keep(dict.fromkeys(learners if self.optional_members and learners else self.models, 1.0))
            self.notes.append(
                f"{self.recipe.label} has no validation rows, so it weighs equally: {self._shares()}."
            )

    def _validate(self, model: Model, data: Dataset, origins: Ints, runtime: Runtime) -> Floats:
        """[origins, horizon, targets] A pretrained model spends its time here, so it reports as it goes."""
        parts: list[Floats] = []
        for chunk in np.array_split(origins, 1 + len(origins) // 128 if model.recipe.framework else 1):
            if parts:
                runtime.report(sum(map(len, parts)) / len(origins))
            parts.append(_floored(model, data, chunk, self.recipe.horizon))
        forecast = np.concatenate(parts)
        check_finite(data, origins, forecast)
        return self._median(forecast)[..., 0]

    def _weigh(self, forecasts: Floats, data: Dataset, fold: Fold, origins: Ints, runtime: Runtime) -> None:
        scored = Targets(data, fold, origins, self.recipe.horizon).scored(forecasts[0][..., None], ())
        name, metric = _ranking(runtime)
        judge = Judge(replace(scored, levels=self.recipe.levels), metric, data.series_of(origins))
        if judge.loss(forecasts[0]) == np.inf:
            name, judge = "mae", replace(judge, metric=mae)
        weights = choose_weights(forecasts, judge)
        self._keep(dict(zip(self.models, weights.tolist(), strict=True)))
        self.notes.append(f"{self.recipe.label} is {self._shares()}, by validation {name}.")

    def _keep(self, weights: Mapping[str, float]) -> None:
        total = sum(weights.values())
        if not total:
            raise JobError(f"no member of {self.recipe.label} could be fitted. {' '.join(self.notes)}")
        self.weights = {label: weight / total for label, weight in weights.items() if weight}
        self.models = {label: self.models[label] for label in self.weights}

    def _shares(self) -> str:
        ranked = sorted(self.weights.items(), key=lambda each: -each[1])
        return " + ".join(f"{weight:.0%} {label}" for label, weight in ranked)

    def refit(self, data: Dataset, fold: Fold, runtime: Runtime) -> None:
        """The weights stay. A member that sets `refit: false` for itself alone is left as it is."""
        kept = dict(self.weights)
        for index, (label, model) in enumerate(self.models.items()):

            def work(stage: Runtime, model: Model = model) -> None:
                if model.recipe.refit or not self.recipe.refit:
                    model.notes.clear()  # a fallback of the last fit may no longer be needed
                    model.refit(data, fold, stage)

            if not self.attempt(model.recipe, work, _stage(runtime, model.recipe, index, len(self.models))):
                del kept[label]
        self._keep(kept)

    def forecast(self, data: Dataset, origins: Ints, horizon: int) -> Floats:
        """The mean of the medians. Members that forecast quantiles add the mean of their spreads."""
        middle = spread = middle_weight = spread_weight = np.zeros(1)
        for label, model in self.models.items():
            forecast = _floored(model, data, origins, horizon)
            finite = np.isfinite(forecast).all(axis=(1, 2, 3), keepdims=True)
            if self.optional_members and not finite.all():
                model.notes.append(f"{self.recipe.label} left out {label} where its forecast is not finite.")
            else:
                check_finite(data, origins, forecast)
            forecast, weight = np.where(finite, forecast, 0), self.weights[label] * finite
            middle, middle_weight = middle + weight * self._median(forecast), middle_weight + weight
            if forecast.shape[-1] > 1:
                spread = spread + weight * (forecast - self._median(forecast))
                spread_weight = spread_weight + weight
            self.notes = list(dict.fromkeys(self.notes + model.notes))
        with np.errstate(invalid="ignore"):  # with no member left it is NaN, which fails the job
            return middle / middle_weight + spread / np.where(spread_weight > 0, spread_weight, 1)

    def _median(self, forecast: Floats) -> Floats:
        return forecast[..., [self.recipe.levels.index(0.5)]] if forecast.shape[-1] > 1 else forecast

    def save(self) -> Bundle:
        saved = Bundle({"weights": self.weights, "members": {}})
        for index, (label, model) in enumerate(self.models.items()):
            own = model.save()
            saved.facts["members"][label] = own.facts
            saved.arrays.update(nested(str(index), own.arrays))
        return saved

    def load(self, saved: Bundle) -> None:
        recipes, self.weights = {each.label: each for each in self.recipe.members}, saved.facts["weights"]
        self.models = {label: build_model(recipes[label], self.backend) for label in self.weights}
        for index, (label, model) in enumerate(self.models.items()):
            model.load(Bundle(saved.facts["members"][label], under(str(index), saved.arrays)))


def _ranking(runtime: Runtime) -> tuple[str, Metric]:
    return next(iter(runtime.metrics.items()), ("mae", mae))


def _sample(data: Dataset, origins: Ints, most: int, evenly: bool) -> Ints:
    """Where each series counts the same in the metric, a short one must be as likely to be drawn."""
    if len(origins) <= most or not evenly:
        return spread_out(origins, most)
    groups = np.split(origins, np.flatnonzero(np.diff(data.series_of(origins))) + 1)
    share = -(-most // len(groups))
    return spread_out(np.concatenate([spread_out(each, share) for each in groups]), most)


def _stage(runtime: Runtime, member: Recipe, index: int, count: int) -> Runtime:
    return runtime.stage(member.label, index / count, (index + 1) / count)


def _floored(model: Model, data: Dataset, origins: Ints, horizon: int) -> Floats:
    return finish(data, origins, model.forecast(data, origins, horizon), None)
