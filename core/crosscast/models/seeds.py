"""One network for several seeds at once, so that a backend can stack them."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace

from crosscast.dataset import Dataset
from crosscast.models.model import Model
from crosscast.models.neural import NeuralModel
from crosscast.models.recipe import Recipe
from crosscast.models.runtime import Runtime
from crosscast.models.windowed import Lesson
from crosscast.split import Fold
from crosscast.train.backend import Backend
from crosscast.windows.tables import Tables


class SeedStack(NeuralModel):
    """Fitted as one global model with a member for each seed. To forecast or save, take it `apart`."""

    def __init__(self, recipe: Recipe, backend: Backend | None, seeds: Sequence[int]) -> None:
        super().__init__(recipe, backend)
        self.seeds = seeds

    def learn(
        self, data: Dataset, fold: Fold, tables: Tables, lessons: list[Lesson], runtime: Runtime
    ) -> None:
        (lesson,) = lessons
        copies = [replace(lesson, name=str(index), seed=seed) for index, seed in enumerate(self.seeds)]
        super().learn(data, fold, tables, copies, runtime)

    def apart(self) -> list[Model]:
        """The model that each seed would have given alone."""
        models: list[Model] = []
        for (name, course), weights in zip(self.courses.items(), self.weights, strict=True):
            model = copy(self)
            model.courses, model.weights = {"": course}, [weights]
            model.trust = {"": self.trust[name]} if name in self.trust else {}
            models.append(model)
        return models
