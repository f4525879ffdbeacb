"""Networks, neutral or native, trained by the core's loop on a backend."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from crosscast.arrays import Arrays, Floats
from crosscast.bundle import Bundle, nested, under
from crosscast.dataset import Dataset
from crosscast.metrics.scoring import Targets
from crosscast.models.caution import earned_trust, tempered
from crosscast.models.recipe import Recipe
from crosscast.models.runtime import Runtime
from crosscast.models.windowed import Lesson, WindowModel
from crosscast.nn.network import Batch
from crosscast.plugins.registry import load
from crosscast.split import Fold
from crosscast.train.backend import Backend, Engine, Examples
from crosscast.train.loop import Course, Validate, train
from crosscast.train.losses import mean_loss, shares
from crosscast.train.plan import Timetable
from crosscast.windows.tables import HOST, Tables


class NeuralModel(WindowModel):
    def __init__(self, recipe: Recipe, backend: Backend | None) -> None:
        super().__init__(recipe, backend)
        assert recipe.training is not None
        self.training = recipe.training
        self.courses: dict[str, Course] = {}
        self.weights: list[Arrays] = []
        self.trust: dict[str, float] = {}
        """For each member that was held to account, by its lesson's name. A refit inherits it."""
        levels = self.training.objective.levels
        self.median = levels.index(0.5) if levels else 0

    @cached_property
    def engine(self) -> Engine:
        assert self.backend is not None
        return self.backend.engine(
            partial(load(self.recipe.model), self.task, **self.recipe.options), self.task
        )

    def learn(
        self, data: Dataset, fold: Fold, tables: Tables, lessons: list[Lesson], runtime: Runtime
    ) -> None:
        earlier, self.courses = self.courses, {}
        for lesson in lessons:
            validate = (
                self._validation(data, fold, tables, lesson, runtime) if len(lesson.validation) else None
            )
            # A refit has no validation rows, and runs for as many epochs as served the first fit best.
            before = None if validate else earlier.get(lesson.name)
            epochs = (before.best_epoch or before.given_epochs) if before else None
            timetable = Timetable(
                self.training, tables.locate(data, lesson.train), lesson.seed, bool(validate or epochs)
            )
            self.courses[lesson.name] = Course(timetable, validate, epochs)
        courses = list(self.courses.values())
        objective = replace(self.training.objective, expected_steps=sum(course.end for course in courses))
        trainer = self.engine.trainer(tables, objective)
        self.weights = train(trainer, courses, self.engine.initial_weights, runtime) if courses else []
        for lesson, weights in zip(lessons, self.weights, strict=True):
            if self.training.cautious and len(lesson.validation):
                self.trust[lesson.name] = self._earned_trust(data, tables, lesson, weights)
        if min(self.trust.values(), default=1) < 0.5:
            where = " for some series" if self.recipe.per_series else ""
            self.notes.append(
                f"{self.recipe.label} did not clearly beat the last value on the validation rows{where}, "
                "so its forecasts stay at or near that value."
            )

    def _earned_trust(self, data: Dataset, tables: Tables, lesson: Lesson, weights: Arrays) -> float:
        examples = [tables.examples(chunk) for chunk in tables.chunks(tables.locate(data, lesson.validation))]
        output, target, weight = self._answers(weights, examples)
        rows = np.unique(data.ahead(lesson.validation, self.task.horizon))
        independent = np.count_nonzero(~np.isnan(data.values[rows])) / self.task.horizon
        return earned_trust(output[..., self.median], target, weight, independent)

    def _answers(self, weights: Arrays, examples: list[Examples]) -> tuple[Floats, Floats, Floats]:
        """The network's output for these examples, their targets, and the targets' weights."""
        parts = [(self.engine.forward(weights, each.batch), each.target, each.weight) for each in examples]
        output, target, weight = map(np.concatenate, zip(*parts, strict=True))
        return output, target, weight

    def _validation(
        self, data: Dataset, fold: Fold, tables: Tables, lesson: Lesson, runtime: Runtime
    ) -> Validate:
        objective, series = self.training.objective, data.series_of(lesson.validation)
        chunks = tables.chunks(tables.locate(data, lesson.validation))
        examples = [tables.examples(chunk) for chunk in chunks]
        level = np.concatenate([self.layout.batch(tables.gather(chunk))[1] for chunk in chunks])
        targets = Targets(data, fold, lesson.validation, self.task.horizon)
        encoding = self.encoding
        watched = {name: each for name, each in runtime.metrics.items() if not each.needs_quantiles}

        def validate(weights: Arrays) -> list[float]:
            output, target, weight = self._answers(weights, examples)
            forecast = encoding.decode(self.layout.uncenter(output, level), series)
            scores = targets.score(forecast, objective.levels, watched).values()
            return [
                float(mean_loss(HOST, objective, output, target, shares(HOST, weight))),
                *(each.overall for each in scores),
            ]

        return validate

    def respond(self, member: int, batch: Batch) -> Floats:
        return tempered(self.engine.forward(self.weights[member], batch), self.median, self.trust_in(member))

    def trust_in(self, member: int) -> float:
        return self.trust.get(self.series[member] if self.recipe.per_series else "", 1.0)

    def curves(self) -> Arrays:
        if not self.courses:
            return {}
        tables = [course.epochs() for course in self.courses.values()]
        losses = [course.losses for course in self.courses.values()]
        return {"epochs": np.vstack(_same_width(tables)), "losses": np.nanmean(_same_width(losses), axis=0)}

    def save(self) -> Bundle:
        saved = super().save()
        saved.facts["trust"] = self.trust
        for member, weights in enumerate(self.weights):
            saved.arrays.update(nested(f"weights/{member}", weights))
        return saved

    def load(self, saved: Bundle) -> None:
        super().load(saved)
        self.trust = saved.facts["trust"]
        members = len(self.series) if self.recipe.per_series else 1
        self.weights = [under(f"weights/{member}", saved.arrays) for member in range(members)]


def _same_width(arrays: list[Floats]) -> list[Floats]:
    """Members stop at different steps, and some have no validation rows."""
    width = max(each.shape[-1] for each in arrays)
    return [
        np.concatenate([each, np.full((*each.shape[:-1], width - each.shape[-1]), np.nan)], -1)
        for each in arrays
    ]
