"""An experiment from a file or a mapping, with the command line's changes and a way back to its lines."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from crosscast.errors import UserError, suggest
from crosscast.experiment.schema import Experiment
from crosscast.experiment.validation import validate
from crosscast.experiment.yaml_text import MOST_CHARACTERS, Document, KeyPath
from crosscast.text import detect_encoding


@dataclass
class Source:
    """An experiment's settings before validation, and where they came from."""

    settings: dict[str, Any]
    path: Path | None = None
    lines: dict[KeyPath, int] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.path.stem if self.path else "experiment"

    @property
    def experiment(self) -> Experiment:
        """Validated, with absolute data paths."""
        with self.locating():
            for path, _ in search_spaces(self.settings):
                problem = f"this is a search space. Search it with: runexp tune {self.path or 'FILE.yaml'}"
                raise UserError(problem, ".".join(map(str, path)))
            experiment = validate(Experiment, _without_blanks(self.settings))
        base = self.path.parent if self.path else Path()
        paths = [str((base / Path(each).expanduser()).resolve()) for each in experiment.data.path]
        return experiment.model_copy(update={"data": experiment.data.model_copy(update={"path": paths})})

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Put the file and line in front of any UserError about a key."""
        try:
            yield
        except UserError as error:
            if error.key is None:
                raise
            parts = error.key.split(".")
            path: KeyPath = tuple(int(part) if part.isdigit() else part for part in parts)
            if path[0] == "model" and not isinstance(self.settings.get("model"), list):
                path = tuple(part for part in path if part != 0)
            key = ".".join(part for part in parts if not part.isdigit())
            line = next(
                (self.lines[path[:n]] for n in range(len(path), 1, -1) if path[:n] in self.lines), None
            )
            line = line or (self.lines.get(path[:1]) if len(path) == 1 or path[0] == "model" else None)
            place = f"{self.path}:{line}: " if line else f"{self.path}: " if self.path else ""
            raise UserError(f"{place}{key}: {error.message}") from None

    def set(self, key: str, value: Any) -> None:
        """Change a dotted key. A model is addressed by its label: `model.classic.hidden`."""
        *parents, last = key.split(".")
        section, path = self.settings, list[str | int]()
        if parents[:1] == ["model"]:
            titles = [_title(entry) for entry in self._entries()]
            if len(parents) == 1 and len(titles) == 1:
                parents.append(titles[0])
            if len(parents) == 1 or parents[1] not in titles:
                raise UserError(f"{key}: name the model, as in model.LABEL.{last}. {suggest(key, titles)}")
            path, parents = ["model", titles.index(parents[1])], parents[2:]
            section = self._entries()[int(path[1])]
        for parent in parents:
            held = section.get(parent) or {}
            section[parent] = held if isinstance(held, dict) else {"name": held}
            section = section[parent]
        section[last] = value
        changed = (*path, *parents, last)
        self.lines = {at: line for at, line in self.lines.items() if at[: len(changed)] != changed}

    def assign(self, assignment: str) -> None:
        """Apply one `--set KEY=VALUE`."""
        key, equals, text = assignment.partition("=")
        if not equals or not key:
            raise UserError(f'--set takes KEY=VALUE, such as training.epochs=3; found "{assignment}".')
        value = text if text.startswith("#") else Document(text, f"--set {key}", tuple(key.split("."))).value
        self.set(key, value)

    def use_data(self, paths: Sequence[str | Path]) -> None:
        """Read these files, named from the working directory, instead of `data.path`."""
        self.set("data.path", [str(Path(each).absolute()) for each in paths])

    def keep_models(self, labels: Sequence[str]) -> None:
        """Run only these. A label that the file lacks is taken as a model's name."""
        entries = self._entries()
        places = {_title(entry): index for index, entry in enumerate(entries)}
        moved = {places[label]: index for index, label in enumerate(labels) if label in places}
        self.settings["model"] = [
            entries[places[each]] if each in places else {"name": each} for each in labels
        ]
        self.lines = {
            ("model", moved[at[1]], *at[2:]) if at[0] == "model" else at: line  # type: ignore[index]
            for at, line in self.lines.items()
            if at and (at[0] != "model" or (len(at) > 1 and at[1] in moved))
        }

    def _entries(self) -> list[dict[str, Any]]:
        """The model entries, rewritten in place as a list of mappings."""
        listed = self.settings.get("model") or "lstm"
        if not isinstance(listed, list | tuple):
            listed = [listed]
            self.lines |= {
                ("model", 0, *at[1:]): line for at, line in self.lines.items() if at[:1] == ("model",)
            }
        self.settings["model"] = [each if isinstance(each, dict) else {"name": each} for each in listed]
        return self.settings["model"]


def search_spaces(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, dict[str, Any]]]:
    """Each `{search: ...}` that stands where a value would, and its place."""
    if path and isinstance(value, dict) and "search" in value:
        yield path, value
    elif isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from search_spaces(each, (*path, key))


def _title(entry: Mapping[str, Any]) -> str:
    return str(entry.get("label") or entry.get("name"))


def _without_blanks(settings: dict[str, Any]) -> dict[str, Any]:
    """A section whose keys were all commented out is the same as none."""
    return {
        key: value
        for key, value in settings.items()
        if value is not None or key not in Experiment.model_fields
    }


def load_experiment(
    experiment: str | Path | Mapping[str, Any] | Experiment, assignments: Sequence[str] = ()
) -> Source:
    if isinstance(experiment, Experiment):
        source = Source(experiment.model_dump(exclude_unset=True))
    elif isinstance(experiment, Mapping):
        source = Source(copy.deepcopy(dict(experiment)))
    else:
        source = _from_file(Path(experiment))
    for assignment in assignments:
        source.assign(assignment)
    return source


def _from_file(path: Path) -> Source:
    if path.suffix.lower() in (".csv", ".tsv", ".xlsx", ".parquet"):
        raise UserError(f"{path} is data, not an experiment. Write one for it with: runexp init")
    try:
        with path.open("rb") as file:
            content = file.read(4 * MOST_CHARACTERS + 4)
    except OSError as error:
        raise UserError(f"cannot read the experiment {path}: {error.strerror}.") from None
    encoding = detect_encoding(content)
    if encoding is None:
        raise UserError(f"{path} is not an experiment: it is not text.")
    document = Document(content.decode(encoding).removeprefix("\ufeff"), str(path))
    if not isinstance(document.value, dict):
        raise UserError(f"{path} is not an experiment: it needs at least data.path and data.target.")
    return Source(document.value, path, document.lines)
