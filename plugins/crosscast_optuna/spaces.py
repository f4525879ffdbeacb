"""The search spaces of an experiment file, gathered under the models that they apply to."""

import copy
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Annotated, Any, NamedTuple, Self

from optuna import Trial
from pydantic import Field, model_validator

from crosscast.errors import UserError
from crosscast.interface.experiments import (
    BASELINES,
    ExperimentSource,
    FeatureSettings,
    KeyPath,
    SettingsSection,
    TrainingSettings,
    combine,
    search_spaces,
    validate,
)

Number = Annotated[int, Field(strict=True)] | Annotated[float, Field(strict=True, allow_inf_nan=False)]
Params = Mapping[str, Any]
"""A value for each space by its name, as Optuna holds it."""

SET_BY_PRESET = {
    "features": combine(FeatureSettings.model_validate({"preset": "plain"}), None).model_fields_set,
    "training": combine(TrainingSettings.model_validate({"preset": "plain"}), None).model_fields_set,
}
RIVALS = {"epochs": "steps", "steps": "epochs"}


class Range(SettingsSection):
    low: Number
    high: Number
    log: bool = False
    step: Number | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.low >= self.high:
            raise ValueError("low must be below high")
        if self.log and (self.low <= 0 or self.step is not None):
            raise ValueError("a log range needs a low above 0, and no step")
        if self.step is not None and not 0 < self.step <= self.high - self.low:
            raise ValueError("step must be above 0 and fit between low and high")
        return self

    @property
    def whole(self) -> bool:
        return all(isinstance(each, int) for each in (self.low, self.high, self.step or 1))

    @property
    def last(self) -> float:
        """The last value that the steps reach."""
        if not self.step:
            return self.high
        return round(self.low + math.floor((self.high - self.low) / self.step + 1e-9) * self.step, 12)

    @property
    def extremes(self) -> list[Any]:
        return [self.low, self.last] if self.whole else [float(self.low), float(self.last)]

    @property
    def every(self) -> Sequence[Any]:
        """None can be listed for fractions."""
        return range(int(self.low), int(self.high) + 1, int(self.step or 1)) if self.whole else ()

    def suggest(self, trial: Trial, name: str) -> Any:
        if self.whole:
            return trial.suggest_int(name, *self.extremes, step=int(self.step or 1), log=self.log)
        return trial.suggest_float(name, *self.extremes, step=self.step, log=self.log)

    def value(self, param: Any) -> Any:
        """Fractions are rounded, so that best.yaml is readable and holds exactly what was tried."""
        if self.whole:
            return param
        return min(max(float(f"{param:.{12 if self.step else 4}g}"), self.extremes[0]), self.extremes[1])


class Choices:
    """Optuna knows each by its text, since it stores only scalars and a choice may be a list or a mapping."""

    def __init__(self, values: list[Any]) -> None:
        self._values = {each if isinstance(each, str) else json.dumps(each): each for each in values}
        self.every = self.extremes = list(self._values)

    def suggest(self, trial: Trial, name: str) -> Any:
        return trial.suggest_categorical(name, self.every)

    def value(self, param: Any) -> Any:
        return copy.deepcopy(self._values[param])


class Space(NamedTuple):
    path: KeyPath
    values: Range | Choices

    @classmethod
    def read(cls, path: KeyPath, written: dict[str, Any]) -> Space:
        key, content = ".".join(map(str, path)), written["search"]
        if len(written) > 1 or not (content and isinstance(content, list | dict)):
            forms = "{search: [32, 64]} or {search: {low: 1e-4, high: 1e-2, log: true}}"
            raise UserError(f"a search space is written {forms}.", key)
        if any(search_spaces(content)):
            raise UserError("one search space cannot hold another.", key)
        if isinstance(content, list):
            return cls(path, Choices(content))
        return cls(path, validate(Range, content, f"{key}.search"))

    @property
    def name(self) -> str:
        """Its key within the model's entry."""
        return ".".join(map(str, self.path[2:]))


@dataclass(frozen=True)
class Searchable:
    """An experiment whose spaces all lie in model entries."""

    source: ExperimentSource
    models: dict[str, list[Space]]
    """By label, for those that have any."""

    @classmethod
    def read(cls, source: ExperimentSource) -> Searchable:
        source.refuse_matrix()
        source = copy.deepcopy(source)
        with source.locating():
            _move_into_entries(source)
            models: dict[str, list[Space]] = {}
            for path, written in list(search_spaces(source.settings)):
                if path[0] != "model" or len(path) < 3 or path[2] == "label":
                    allowed = "a model's name and options, `features`, `training` and `window.lookback`"
                    raise UserError(f"this cannot be searched; only {allowed} can.", ".".join(map(str, path)))
                entry = source.settings["model"][path[1]]
                if isinstance(entry.get("name"), dict):
                    entry["label"] = entry.get("label") or "tuned"
                label = str(entry.get("label") or entry.get("name"))
                models.setdefault(label, []).append(Space.read(path, written))
        if not models:
            example = "hidden: {search: [32, 64]}"
            raise UserError(
                f"{source.path} has no search space. Put one in place of a value, as in `{example}`."
            )
        searchable = cls(source, models)
        for label in models:  # a value that the schema refuses is a mistake, not a trial that failed
            for sample in searchable.samples(label):
                _ = sample.experiment
        return searchable

    def filled(self, chosen: Mapping[str, Params]) -> ExperimentSource:
        """With these params for each label, and any other space at its first value."""
        source = copy.deepcopy(self.source)
        for label, spaces in self.models.items():
            for space in spaces:
                param = chosen.get(label, {}).get(space.name, space.values.extremes[0])
                section: Any = source.settings
                for key in space.path[:-1]:
                    section = section[key]
                section[space.path[-1]] = space.values.value(param)
        return source

    def grid(self, label: str, most: int) -> list[Params]:
        """Every combination, if there are no more than `most`."""
        values = {space.name: space.values.every for space in self.models[label]}
        if math.prod(map(len, values.values())) > most:
            return []
        return [dict(zip(values, each, strict=True)) for each in product(*values.values())]

    def samples(self, label: str) -> Iterator[ExperimentSource]:
        """The experiment with each of this model's choices, and each end of its ranges, in turn."""
        for space in self.models[label]:
            for param in space.values.extremes:
                yield self.filled({label: {space.name: param}})


def _move_into_entries(source: ExperimentSource) -> None:
    """Give each model its own copy of the general spaces, since each has its own best values."""
    entries = source.entries()
    for section, key in list(_general_spaces(source.settings)):
        written, taken = source.settings[section].pop(key), False
        place = (key,) if section == "window" else (section, key)
        for index, entry in enumerate(entries):
            own = entry if section == "window" else entry.get(section) or {}
            if entry.get("name") in BASELINES or not isinstance(own, dict) or _overrides(own, section, key):
                continue
            entry.update({key: written} if section == "window" else {section: own | {key: written}})
            entries[index], taken = copy.deepcopy(entry), True
            if line := source.lines.get((section, key)):
                source.lines["model", index, *place] = source.lines["model", *place] = line
        if not taken:
            raise UserError("no model would use this search space: each sets its own.", f"{section}.{key}")


def _general_spaces(settings: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for section, key in dict.fromkeys(path[:2] for path, _ in search_spaces(settings) if len(path) > 1):
        if section in SET_BY_PRESET or (section, key) == ("window", "lookback"):
            yield str(section), str(key)


def _overrides(own: dict[str, Any], section: str, key: str) -> bool:
    preset = SET_BY_PRESET.get(section, set()) if own.get("preset") else set()
    return not {key, RIVALS.get(key)}.isdisjoint(own.keys() | preset)
