"""An experiment from a file or a mapping, with the command line's changes and a way back to its lines."""

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from crosscast.errors import UserError, suggest
from crosscast.experiment.schema import Experiment
from crosscast.experiment.validation import validate
from crosscast.experiment.yaml_text import MOST_CHARACTERS, Document, KeyPath
from crosscast.text import detect_encoding

_OVERRIDABLE = ("lookback", "features", "training")


@dataclass
class ExperimentSource:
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
        base = (self.path.parent if self.path else Path()).resolve()
        data = experiment.data
        source: dict[str, Any] = {"path": [_absolute(each, base) for each in data.path]}
        if data.links:
            source["links"] = _absolute(data.links, base)
        if data.url:
            source["url"] = _absolute_url(data.url, base)
        return experiment.model_copy(update={"data": data.model_copy(update=source)})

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
        """Change a dotted key, also in the models that override it. `model.LABEL.KEY` changes one model."""
        first, *rest = key.split(".")
        if first == "model" and rest:
            titles = [_title(entry) for entry in self.entries()]
            if len(rest) > 1 and rest[0] in titles:
                self._put(("model", titles.index(rest[0])), rest[1:], value)
            elif len(titles) == 1 and (len(rest) == 1 or rest[0] in _OVERRIDABLE):
                self._put(("model", 0), rest, value)
            else:
                hint = suggest(rest[0], titles)
                raise UserError(f"{key}: name the model, as in model.LABEL.{rest[-1]}. {hint}")
            return
        self._put((), [first, *rest], value)
        own = rest if first == "window" else [first, *rest]
        if rest and own[0] in _OVERRIDABLE and self.settings.get("model"):
            for index, entry in enumerate(self.entries()):
                if entry.get(own[0]):
                    self._put(("model", index), own, value)

    def _put(self, within: KeyPath, names: list[str], value: Any) -> None:
        """`within` is the place of a model's entry, or empty for the top of the experiment."""
        section = self.entries()[int(within[1])] if within else self.settings
        *parents, last = names
        for parent in parents:
            held = section.get(parent) or {}
            section[parent] = held if isinstance(held, dict) else {"name": held}
            section = section[parent]
        if parents == ["training"] and last in ("epochs", "steps") and value not in (None, "auto"):
            section.pop("steps" if last == "epochs" else "epochs", None)
        section[last] = _plain(value)
        changed = (*within, *names)
        self.lines = {at: line for at, line in self.lines.items() if at[: len(changed)] != changed}

    def assign(self, assignment: str) -> None:
        """Apply one `--set KEY=VALUE`."""
        key, equals, text = assignment.partition("=")
        if not equals or not key:
            raise UserError(f'--set takes KEY=VALUE, such as training.epochs=3; found "{assignment}".')
        # YAML would cut SQL or a password short at " #", and take ": " for a mapping.
        is_plain = text.startswith(("#", "%")) or (
            key in ("data.url", "data.query") and text[:1].isalpha() and text != "null"
        )
        self.set(key, text if is_plain else Document(text, f"--set {key}", tuple(key.split("."))).value)

    def use_data(self, paths: Sequence[str | Path]) -> None:
        """Read these files, named from the working directory, instead of the experiment's own source."""
        self.set("data.url", None)
        self.set("data.query", None)
        self.set("data.path", [str(Path(each).absolute()) for each in paths])

    def keep_models(
        self, labels: Sequence[str], names: Collection[str] = (), assignments: Sequence[str] = ()
    ) -> None:
        """Run only these. A label that the file lacks is taken as a model's name, one of `names` if given.

        The assignments to `model.` keys follow, so that they reach such a model too.
        """
        entries = self.entries()
        places = {_title(entry): index for index, entry in enumerate(entries)}
        dropped = tuple(f"model.{each}." for each in places if each not in labels)
        for label in labels:
            if names and label not in places and label not in names:
                raise UserError(f'--model: no label or model "{label}". {suggest(label, [*places, *names])}')
        moved = {places[label]: index for index, label in enumerate(labels) if label in places}
        self.settings["model"] = [
            entries[places[each]] if each in places else {"name": each} for each in labels
        ]
        self.lines = {
            ("model", moved[at[1]], *at[2:]) if at[0] == "model" else at: line  # type: ignore[index]
            for at, line in self.lines.items()
            if at and (at[0] != "model" or (len(at) > 1 and at[1] in moved))
        }
        for each in assignments:
            if not each.startswith(dropped):
                self.assign(each)

    def entries(self) -> list[dict[str, Any]]:
        """The model entries, rewritten in place as a list of mappings."""
        listed = self.settings.get("model") or "auto"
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


def paths_or_frame(data: Any) -> tuple[list[str | Path], Any]:
    """What a Python caller passed as data: files, or else a table. A pandas Series becomes a table."""
    listed = list(data) if isinstance(data, list | tuple) else [data]
    if listed and all(isinstance(each, str | Path) for each in listed):
        return listed, None
    return [], data.to_frame() if hasattr(data, "to_frame") and not hasattr(data, "columns") else data


def _absolute(path: str, base: Path) -> str:
    # A link keeps its own name, whose suffix says how to read it.
    return os.path.normpath(base / os.path.expanduser(path))  # noqa: PTH111


def _absolute_url(url: str, base: Path) -> str:
    """SQLite's URL names a file. One that starts with a variable may be absolute already."""
    if not (match := re.fullmatch(r"(sqlite[+\w]*:///)([^$?][^?]*)(.*)", url)):
        return url
    escaped = Path(str(base).replace("%", "%25").replace("?", "%3F"))
    return match[1] + _absolute(match[2], escaped) + match[3]


def _title(entry: Mapping[str, Any]) -> str:
    return str(entry.get("label") or entry.get("name"))


def _plain(value: Any) -> Any:
    """A copy in built-in types: Python callers pass NumPy's numbers and arrays, ranges and pandas indexes."""
    if isinstance(value, Mapping):
        return {key: _plain(each) for key, each in value.items()}
    if hasattr(value, "tolist") and not isinstance(value, type):
        value = value.tolist()
    return [_plain(each) for each in value] if isinstance(value, list | tuple | range) else value


def _without_blanks(settings: dict[str, Any]) -> dict[str, Any]:
    """A section whose keys were all commented out is the same as none."""
    return {
        key: value
        for key, value in settings.items()
        if value is not None or key not in Experiment.model_fields
    }


def load_experiment(
    experiment: str | Path | Mapping[str, Any] | Experiment, assignments: Sequence[str] = ()
) -> ExperimentSource:
    if isinstance(experiment, Experiment):
        source = ExperimentSource(experiment.model_dump(exclude_unset=True))
        if experiment.data.url:  # The dump has no password.
            source.set("data.url", experiment.data.url)
    elif isinstance(experiment, Mapping):
        source = ExperimentSource(_plain(experiment))
    else:
        source = _from_file(Path(experiment))
    for assignment in assignments:
        source.assign(assignment)
    return source


def _from_file(path: Path) -> ExperimentSource:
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
    text = content.decode(encoding, "replace").removeprefix("\ufeff")
    # Text pasted from a web page has no-break spaces around its keys, which YAML takes for letters.
    text = re.sub(r"(?m)^[ \xa0-]*(\w+:[ \xa0]*)?", lambda start: start[0].replace("\xa0", " "), text)
    document = Document(text, str(path))
    if not isinstance(document.value, dict):
        raise UserError(f"{path} is not an experiment: it needs at least data.path and data.target.")
    return ExperimentSource(document.value, path, document.lines)
