"""What-if changes to a forecast's inputs: a scenario for its covariates, and launches with no history."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from crosscast.arrays import Ints
from crosscast.dataset import Covariate, Dataset
from crosscast.dataset.names import key_of
from crosscast.errors import UserError, some, suggest
from crosscast.models.recipe import Recipe
from crosscast.read.headings import match_name
from crosscast.read.parse.numbers import TRUTH

_CHANGE = re.compile(r"\s*(.+?)\s*([*+-]?=)\s*(.+?)\s*")
_OPERATIONS: dict[str, Callable[..., Any]] = {
    "=": lambda old, new: new,
    "*=": np.multiply,
    "+=": np.add,
    "-=": np.subtract,
}


def under_scenario(data: Dataset, rows: Ints, changes: Sequence[str], recipe: Recipe) -> Dataset:
    """With each change, such as "price*=0.9", made in turn to these rows."""
    covariates, read = {each.name: each for each in data.covariates}, recipe.covariates("future")
    for text in changes:
        if not (match := _CHANGE.fullmatch(text)):
            raise UserError(f'"{text}" is not a change. Write it like price*=0.9, price+=1 or promotion=1.')
        planned = [each.name for each in data.covariates if each.role == "future"]
        if not (name := match_name(match[1], planned)):
            hint = suggest(match[1], planned) or "This run has none."
            raise UserError(
                f'a scenario changes a column of data.future, and "{match[1]}" is not one. {hint}'
            )
        if name not in read:
            raise UserError(
                f"{recipe.label} does not use {name}, so the scenario would change nothing. "
                "Choose a model that does with --model."
            )
        values = covariates[name].values.copy()
        values[rows] = _OPERATIONS[match[2]](values[rows], _operand(covariates[name], *match.group(2, 3)))
        covariates[name] = replace(covariates[name], values=values)
    return replace(data, covariates=tuple(covariates.values()))


def _operand(covariate: Covariate, operator: str, text: str) -> float:
    if (categories := covariate.categories) is not None:
        if operator != "=" or not (found := match_name(text, categories)):
            raise UserError(
                f"{covariate.name} holds text, so set it with = to one of: {some(categories, 30)}."
            )
        return categories.index(found)
    try:
        number = TRUTH[text.casefold()] if text.casefold() in TRUTH else float(text)
    except ValueError:
        number = np.nan
    if not np.isfinite(number):
        raise UserError(f'"{text}" is not a number such as 0.9, which a change to {covariate.name} needs.')
    return number


def with_launches(data: Dataset, like: Mapping[str, str], planned: Dataset | None) -> Dataset:
    """Each new series gets the rows of the one that it is like, under any plan of its own in `planned`."""
    if not like:
        return data
    places = {name: place for place, name in enumerate(data.series)}
    for new, old in like.items():
        if old not in places:
            raise UserError(f'no series "{old}" for "{new}" to be like. {suggest(old, places)}')
        if new in places:
            raise UserError(f'"{new}" has values of its own, and is forecast from those.')
        if len(key_of(new)) < len(data.keys):
            raise UserError(f'"{new}" must give {" and ".join(data.keys)}, in the form of "{old}".')
    keys = [key_of(new) if len(data.keys) > 1 else (new,) for new in like]
    copies = replace(
        data.select(np.array([places[old] for old in like.values()])),
        series=tuple(like),
        keys={name: tuple(key[at] for key in keys) for at, name in enumerate(data.keys)},
    )
    consecutive = data.skips_steps
    if planned and (own := [place for place, name in enumerate(planned.series) if name in like]):
        copies = copies.append(planned.select(np.array(own)), consecutive)
    closures = data.closures | {new: data.closures[old] for new, old in like.items() if old in data.closures}
    return replace(data.append(copies, consecutive), closures=closures)
