"""Networks, neutral or native, trained by the core's loop on a backend."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from crosscast.arrays import Arrays, Floats
from crosscast.bundle import Bundle, nested, under
from crosscast.dataset import Dataset
from crosscast.models.caution import tempered
from crosscast.models.recipe import Recipe
from crosscast.models.runtime import Runtime
from crosscast.models.validation import Validation
from crosscast.models.windowed import Lesson, WindowModel
from crosscast.nn.network import Batch
from crosscast.plugins.registry import load
from crosscast.split import Fold
from crosscast.train.backend import Backend, Engine
from crosscast.train.loop import Course, train
from crosscast.train.plan import Timetable
from crosscast.windows.tables import Tables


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
        distinct = {id(each.validation): each.validation for each in lessons}  # seeds share theirs
        validations = {
            key: Validation(self, data, fold, tables, origins, runtime.metrics)
            for key, origins in distinct.items()
            if len(origins)
        }
        for lesson in lessons:
            validate = validations.get(id(lesson.validation))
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
                self.trust[lesson.name] = validations[id(lesson.validation)].trust(weights)
        if min(self.trust.values(), default=1) < 0.5:
            where = " for some series" if self.recipe.per_series else ""
            self.notes.append(
                f"{self.recipe.label} did not clearly beat the last value on the validation rows{where}, "
                "so its forecasts stay at or near that value."
            )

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
