"""From an experiment with `matrix` to one experiment for each combination."""

import copy
import hashlib
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from typing import Any

from crosscast.errors import UserError
from crosscast.experiment.loading import ExperimentSource, as_list, entries_in, title_of
from crosscast.experiment.matrix_names import labels_of, short_name, written
from crosscast.experiment.yaml_text import KeyPath

MOST_COMBINATIONS = 1_000

# A mapping given to one of these adds to the keys that are there, so that those can be shared.
_SECTION = re.compile(r"data|window|split|report|(model\.([^.]+\.)?)?(features|training)")


@dataclass(frozen=True)
class Combination:
    labels: dict[str, str]
    """Each axis' value, as tables show it."""
    name: str
    """For its folder. It depends on no other combination, so an axis can grow between resumptions."""
    source: ExperimentSource

    @property
    def title(self) -> str:
        return ", ".join(f"{key} = {label}" for key, label in self.labels.items() if label)

    @contextmanager
    def naming(self) -> Iterator[None]:
        """Put the line in front of any UserError, and the combination after it."""
        try:
            with self.source.locating():
                yield
        except UserError as error:
            raise UserError(f"{error}\nThis is in the matrix's combination {self.title}.") from None


@dataclass(frozen=True)
class _Value:
    axis: str
    content: Any
    """Without what the command line decides."""
    is_section: bool
    lines: dict[KeyPath, int]

    def assignments(self) -> Iterator[tuple[str, Any, dict[KeyPath, int]]]:
        if not self.is_section:
            yield self.axis, self.content, self.lines
            return
        for name, value in self.content.items():
            yield f"{self.axis}.{name}", value, _lines_under(self.lines, (name,))


def combinations(source: ExperimentSource) -> list[Combination]:
    """Each is valid, and no two are the same. The last axis changes fastest."""
    axes = {key: _values(source, key) for key in source.axes}
    if (count := math.prod(map(len, axes.values()))) > MOST_COMBINATIONS:
        problem = f"it has {count:,} combinations, and the limit is {MOST_COMBINATIONS:,}."
        with source.locating():
            raise UserError(problem, "matrix")
    labelled = [
        list(zip(values, labels_of(key, [each.content for each in values]), strict=True))
        for key, values in axes.items()
    ]
    models = {title_of(entry) for each in axes.get("model", ()) for entry in entries_in(each.content)}
    found: dict[str, Combination] = {}
    for chosen in product(*labelled):
        values = [value for value, _ in chosen]
        running = next((entries_in(each.content) for each in values if each.axis == "model"), [])
        # A key for one of the models on the axis `model` applies only where that model runs.
        absent = tuple(f"model.{each}." for each in models - set(map(title_of, running)))
        values = [each for each in values if not f"{each.axis}.".startswith(absent)]
        labels = {value.axis: label if value in values else "" for value, label in chosen}
        combination = Combination(labels, _folder_name(values), _filled(source, values, absent))
        with combination.naming():
            experiment = combination.source.experiment
        # A key that was stated differs from its default under a preset, so only the stated ones count.
        found.setdefault(repr(experiment.model_dump(exclude_unset=True)), combination)
    return list(found.values())


def _values(source: ExperimentSource, key: str) -> list[_Value]:
    given, line = source.axes[key], source.lines.get(("matrix", key))
    place = f"{source.place(line)}matrix.{key}: "
    if not all(key.split(".")) or key.split(".")[0] == "matrix":
        raise UserError(f"{place}expected a key of the experiment, such as window.horizon.")
    if isinstance(given, dict) or given is None or given == []:
        dotted = f" Write a key in full, as in {key}.{next(iter(given))}." if given else ""
        raise UserError(f"{place}expected a list of values.{dotted}")
    values: dict[str, _Value] = {}
    for index, content in enumerate(as_list(given)):
        lines = ({(): line} if line else {}) | _lines_under(source.lines, ("matrix", key, index))
        whole = _SECTION.fullmatch(key) or key in [f"model.{title}" for title in source.titles]
        if is_section := bool(whole) and isinstance(content, dict):
            content = {name: each for name, each in content.items() if not _is_fixed(source, f"{key}.{name}")}
        values.setdefault(written(content), _Value(key, content, is_section, lines))
    return list(values.values())


def _is_fixed(source: ExperimentSource, key: str) -> bool:
    return any(source.decides(changed, key, value) for changed, value in source.changes.items())


def _lines_under(lines: dict[KeyPath, int], path: KeyPath) -> dict[KeyPath, int]:
    return {at[len(path) :]: line for at, line in lines.items() if at[: len(path)] == path}


def _filled(source: ExperimentSource, values: list[_Value], absent: tuple[str, ...]) -> ExperimentSource:
    settings = {key: each for key, each in source.settings.items() if key != "matrix"}
    lines = {at: line for at, line in source.lines.items() if at[:1] != ("matrix",)}
    filled = ExperimentSource(copy.deepcopy(settings), source.path, lines)
    # The general comes first, so that the specific can change it.
    for value in sorted(values, key=lambda each: (each.axis != "model", each.axis.count("."))):
        if line := value.lines.get(()):
            filled.section_lines[value.axis.split(".")[0]] = line
        for key, content, own in value.assignments():
            try:
                filled.put(key, content, own)
            except UserError as error:
                raise UserError(f"{source.place(line)}matrix.{error}") from None
    for key, content in source.changes.items():
        if not key.startswith(absent):
            filled.put(key, content)
    return filled


def _folder_name(values: list[_Value]) -> str:
    """The digest tells apart values that read alike once they are cut short and made safe."""
    readable = "_".join(short_name(each.axis, each.content) for each in values)
    exact = written(sorted((each.axis, written(each.content)) for each in values))
    digest = hashlib.sha256(exact.encode(errors="replace")).hexdigest()[:8]
    return f"{readable.encode()[:120].decode(errors='ignore')}_{digest}".lstrip("_-")
