"""A model in a run folder: models/NAME/model.json, and a pair of files for each part of it."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from crosscast.bundle import Bundle
from crosscast.forecast.calibration import Calibration
from crosscast.models.recipe import Recipe
from crosscast.runs.files import read_bundle, reading, write_bundle

MODELS = "models"


@dataclass(frozen=True, eq=False)
class SavedModel:
    recipe: Recipe
    parts: list[tuple[int, int]]
    """The run of series that each part was fitted for. A global model has one part."""
    last_step: int | None
    """The latest step that fitting or calibration saw; None if they saw none."""
    calibration: Calibration | None

    def write(self, folder: Path) -> None:
        facts = {
            "recipe": asdict(_without_classes(self.recipe)),
            "parts": self.parts,
            "last_step": self.last_step,
        }
        arrays = {"shifts": self.calibration.shifts} if self.calibration else {}
        write_bundle(
            folder / "model", Bundle(TypeAdapter(dict[str, Any]).dump_python(facts, mode="json"), arrays)
        )

    @classmethod
    def read(cls, folder: Path) -> "SavedModel":
        saved = read_bundle(folder / "model")
        with reading(folder / "model.json"):
            recipe = _without_classes(TypeAdapter(Recipe).validate_python(saved.facts["recipe"]))
            calibration = Calibration(recipe.levels, saved.arrays["shifts"]) if recipe.levels else None
            return cls(
                recipe,
                [(first, stop) for first, stop in saved.facts["parts"]],
                saved.facts["last_step"],
                calibration,
            )


def part_stem(folder: Path, part: tuple[int, int]) -> Path:
    return folder / f"series-{part[0]:d}-{part[1]:d}"


def _without_classes(recipe: Recipe) -> Recipe:
    return replace(recipe, model=None, members=tuple(map(_without_classes, recipe.members)))
