"""A model in a run folder: model.json, a pair of files for each part, and a folder for each member."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from crosscast.arrays import Arrays
from crosscast.bundle import Bundle, nested, under
from crosscast.forecast.postprocess import Postprocessor, Steps
from crosscast.forecast.reconciliation import Reconciliation
from crosscast.models.fitted import FittedModel, Span
from crosscast.models.recipe import Recipe
from crosscast.store.files import read_bundle, reading, write_bundle

MODELS = "models"


class SavedModel(NamedTuple):
    """A `FittedModel` as its files hold it: with names in place of classes."""

    recipe: Recipe
    parts: dict[Span, Bundle]
    steps: dict[str, Bundle]
    members: list[tuple[float, SavedModel]]
    last_step: int | None
    reconciliation: Bundle | None = None
    totals: Mapping[int, dict[str, Bundle]] = {}

    def restored(
        self, with_class: Callable[[Recipe], Recipe], step_class: Callable[[str], type[Postprocessor]]
    ) -> FittedModel:
        members = tuple((weight, each.restored(with_class, step_class)) for weight, each in self.members)
        recipe = with_class(replace(self.recipe, members=tuple(each.recipe for _, each in members)))

        def built(states: dict[str, Bundle]) -> Steps:
            return {name: step_class(name)(state) for name, state in states.items()}

        reconciliation = Reconciliation(self.reconciliation) if self.reconciliation else None
        totals = {steps: built(states) for steps, states in self.totals.items()}
        return FittedModel(
            recipe, self.parts, built(self.steps), members, self.last_step, reconciliation, totals
        )


def write_model(folder: Path, model: FittedModel) -> None:
    for span, state in model.parts.items():
        write_bundle(part_stem(folder, span), state)
    for index, (_, member) in enumerate(model.members):
        write_model(folder / f"member-{index}", member)
    arrays: Arrays = {}

    def packed(prefix: str, steps: Steps) -> dict[str, Any]:
        for index, step in enumerate(steps.values()):
            arrays.update(nested(f"{prefix}/{index}", step.state.arrays))
        return {name: step.state.facts for name, step in steps.items()}

    facts = {
        "recipe": asdict(replace(model.recipe.with_loss(None), model=None, members=())),
        "parts": list(model.parts),
        "steps": packed("steps", model.steps),
        "totals": {count: packed(f"totals/{count}", steps) for count, steps in model.totals.items()},
        "weights": [weight for weight, _ in model.members],
        "last_step": model.last_step,
    }
    if model.reconciliation:
        facts["reconciliation"] = model.reconciliation.state.facts
        arrays |= nested("reconciliation", model.reconciliation.state.arrays)
    write_bundle(
        folder / "model", Bundle(TypeAdapter(dict[str, Any]).dump_python(facts, mode="json"), arrays)
    )


def read_model(folder: Path) -> SavedModel:
    saved = read_bundle(folder / "model")

    def unpacked(prefix: str, steps: dict[str, Any]) -> dict[str, Bundle]:
        return {
            name: Bundle(facts, under(f"{prefix}/{index}", saved.arrays))
            for index, (name, facts) in enumerate(steps.items())
        }

    with reading(folder / "model.json"):
        weights, reconciliation = saved.facts["weights"], saved.facts.get("reconciliation")
        return SavedModel(
            read_recipe(saved.facts["recipe"]),
            read_parts(folder, saved.facts["parts"]),
            unpacked("steps", saved.facts["steps"]),
            [(weight, read_model(folder / f"member-{index}")) for index, weight in enumerate(weights)],
            saved.facts["last_step"],
            Bundle(reconciliation, under("reconciliation", saved.arrays)) if reconciliation else None,
            {
                int(count): unpacked(f"totals/{count}", own)
                for count, own in saved.facts.get("totals", {}).items()
            },
        )


def read_recipe(facts: dict[str, Any]) -> Recipe:
    """Whatever the file says, it names no class: loading runs no code."""
    return TypeAdapter(Recipe).validate_python(facts | {"model": None, "members": []}).with_loss(None)


def read_parts(folder: Path, spans: list[list[int]]) -> dict[Span, Bundle]:
    return {(first, stop): read_bundle(part_stem(folder, (first, stop))) for first, stop in spans}


def part_stem(folder: Path, span: Span) -> Path:
    return folder / f"series-{span[0]:d}-{span[1]:d}"
