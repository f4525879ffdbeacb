"""One network for several seeds at once, so that a backend can stack them."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace

from crosscast.dataset import Dataset
from crosscast.models.model import Model
from crosscast.models.neural import NeuralModel
from crosscast.models.recipe import Recipe
from crosscast.models.windowed import TrainingSet
from crosscast.split import Fold
from crosscast.train.backend import Backend
from crosscast.train.runtime import Runtime
from crosscast.windows.tables import Tables


class SeedStack(NeuralModel):
    """Fitted as one global model with a replica for each seed. To forecast or save, take it `apart`."""

    def __init__(self, recipe: Recipe, backend: Backend | None, seeds: Sequence[int]) -> None:
        super().__init__(recipe, backend)
        self.seeds = seeds

    def learn(
        self, data: Dataset, fold: Fold, tables: Tables, training_sets: list[TrainingSet], runtime: Runtime
    ) -> None:
        (training_set,) = training_sets
        copies = [replace(training_set, name=str(index), seed=seed) for index, seed in enumerate(self.seeds)]
        super().learn(data, fold, tables, copies, runtime)

    def apart(self) -> list[Model]:
        """The model that each seed would have given alone."""
        models: list[Model] = []
        for name in self.states:
            model = copy(self)
            model.states, model.weights = {"": self.states[name]}, {"": self.weights[name]}
            model.efforts = {"": self.efforts[name]}
            model.widening = {"": self.widening[name]} if name in self.widening else {}
            model.errors = {"": self.errors[name]} if name in self.errors else {}
            models.append(model)
        return models
