"""Reads a model from a run folder of format 1, whose other files need no migration."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from crosscast.bundle import Bundle, under
from crosscast.features.encoding import COVARIATE_LIMIT, SCALERS
from crosscast.models.fitted import Span
from crosscast.models.recipe import Recipe
from crosscast.store.files import read_bundle, reading
from crosscast.store.saved_model import SavedModel, read_parts, read_recipe


def read_model(folder: Path) -> SavedModel:
    saved = read_bundle(folder / "model")
    with reading(folder / "model.json"):
        model = _model(saved.facts["recipe"], read_parts(folder, saved.facts["parts"]))
        if levels := list(model.recipe.levels):
            model = model._replace(
                steps={
                    "calibrate": Bundle(
                        {"levels": levels, "spread": 1.0}, {"shifts": saved.arrays["shifts"][None]}
                    )
                }
                | model.steps
            )
        return model._replace(last_step=saved.facts["last_step"])


def _model(facts: dict[str, Any], parts: dict[Span, Bundle]) -> SavedModel:
    recipe, steps = read_recipe(facts), {"floor": Bundle()}
    if (
        recipe.training
        and recipe.training.objective.loss == "mse"
        and not (recipe.features.log or recipe.levels)
    ):
        recipe = replace(recipe, point="mean")
    if not facts["members"]:
        return SavedModel(
            recipe, {span: _state(each, recipe) for span, each in parts.items()}, steps, [], None
        )

    # An ensemble was one part, with its members' states inside.
    ((span, state),), recipes = parts.items(), {each["label"]: each for each in facts["members"]}
    members = []
    for index, (label, weight) in enumerate(state.facts["weights"].items()):
        own = Bundle(state.facts["members"][label], under(str(index), state.arrays))
        members.append((weight, _model(recipes[label], {span: own})))
    options = {name: value for name, value in recipe.options.items() if name != "catch_up"}
    return SavedModel(replace(recipe, options=options), {}, steps, members, None)


def _state(state: Bundle, recipe: Recipe) -> Bundle:
    """Scalers had no range and no unit, and a network was damped towards the last value."""
    facts, arrays = dict(state.facts), dict(state.arrays)
    if "scalers/target.shift" in arrays:
        limit = np.inf if recipe.features.scale == "none" else COVARIATE_LIMIT
        for name in SCALERS:
            high = np.full(arrays[f"scalers/{name}.shift"].shape, limit)
            arrays |= {f"scalers/{name}.low": -high, f"scalers/{name}.high": high}
        arrays |= dict.fromkeys(
            ("scalers/unit", "scalers/change"), np.ones(arrays["scalers/target.shift"].shape)
        )
    if recipe.training:
        facts |= {"efforts": {}, "damping": facts.pop("trust")}
    return Bundle(facts, arrays)
