"""An experiment from a file or a mapping, with the command line's changes and a way back to its lines."""

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from crosscast.errors import UserError, some, suggest
from crosscast.experiment.schema import Experiment
from crosscast.experiment.validation import validate
from crosscast.experiment.yaml_text import MOST_CHARACTERS, Document, KeyPath
from crosscast.text import detect_encoding

_OVERRIDABLE = ("lookback", "features", "training")
_RIVALS = {"training.epochs": "training.steps", "training.steps": "training.epochs"}


@dataclass
class ExperimentSource:
    """An experiment's settings before validation, and where they came from."""

    settings: dict[str, Any]
    path: Path | None = None
    lines: dict[KeyPath, int] = field(default_factory=dict)
    changes: dict[str, Any] = field(default_factory=dict)
    """What `set` was given. In a combination of a matrix, these still have the last word."""
    section_lines: dict[str, int] = field(default_factory=dict)
    """For each section that a matrix filled in, the line to blame for a key that has none."""

    @property
    def name(self) -> str:
        return self.path.stem if self.path else "experiment"

    @property
    def axes(self) -> dict[str, Any]:
        """The experiment's `matrix`, as it was written."""
        axes = self.settings.get("matrix") or {}
        if not isinstance(axes, dict) or not all(isinstance(key, str) for key in axes):
            problem = "expected dotted keys with their values, as in {window.horizon: [24, 96]}."
            raise UserError(f"{self.place(self.lines.get(('matrix',)))}matrix: {problem}")
        return axes

    def refuse_matrix(self) -> None:
        """For whatever works on one experiment."""
        if self.axes:
            raise UserError(
                f"{self.place(self.lines.get(('matrix',)))}matrix: this command takes one combination. "
                f"Give {some(self.axes)} one value with --set, or pass --set matrix=null."
            )

    @property
    def experiment(self) -> Experiment:
        """Validated, with absolute data paths."""
        self.refuse_matrix()
        with self.locating():
            for path, _ in search_spaces(self.settings):
                problem = f"this is a search space. Search it with: runexp tune {self.path or 'FILE.yaml'}"
                raise UserError(problem, ".".join(map(str, path)))
            experiment = validate(Experiment, _without_blanks(self.settings))
        base, data = self._base, experiment.data
        source: dict[str, Any] = {"path": [_absolute(each, base) for each in data.path]}
        if data.links:
            source["links"] = _absolute(data.links, base)
        if data.url:
            source["url"] = _absolute_url(data.url, base)
        return experiment.model_copy(update={"data": data.model_copy(update=source)})

    @property
    def _base(self) -> Path:
        return (self.path.parent if self.path else Path()).resolve()

    def place(self, line: int | None) -> str:
        """What a message about this line starts with."""
        return f"{self.path}:{line}: " if line else f"{self.path}: " if self.path else ""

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
            place = self.place(line or self.section_lines.get(parts[0]))
            raise UserError(f"{place}{key}: {error.message}") from None

    def set(self, key: str, value: Any) -> None:
        """Change a dotted key. It replaces each axis of the matrix that it decides."""
        first, _, rest = key.partition(".")
        self.changes = {each: own for each, own in self.changes.items() if each != key}
        if first == "matrix":
            self._set_axis(rest, value)
            return
        for each in [each for each in self.axes if self.decides(key, each, value)]:
            del self.axes[each]
        self._forget_changes(key)
        if rest:
            self.changes[key] = _plain(value)
        if not (first == "model" and rest and "model" in self.axes):  # whose models are not known yet
            self.put(key, value)

    def _set_axis(self, key: str, values: Any) -> None:
        """No key stands for the whole matrix, and no values remove the axis."""
        if not key:
            self._put((), ["matrix"], values)
        elif values is None:
            self.axes.pop(key, None)
        else:
            self.settings["matrix"] = self.axes
            self._put((), ["matrix", key], values)
        for each in [key] if key else self.axes:
            self._forget_changes(each)

    def _forget_changes(self, key: str) -> None:
        self.changes = {each: own for each, own in self.changes.items() if not _is_within(each, key)}

    def decides(self, key: str, other: str, value: Any) -> bool:
        """Whether giving `key` this value leaves nothing of what `other` was given."""
        key, other = self._labelled(key), self._labelled(other)
        if other.startswith("model.") and not key.startswith("model.") and "." in key:
            key, other = key.removeprefix("window."), other.split(".", 2)[-1]
        rival = _RIVALS.get(own := ".".join(key.split(".")[-2:])) if value not in (None, "auto") else None
        return _is_within(other, key) or bool(rival and other == key.removesuffix(own) + rival)

    def _labelled(self, key: str) -> str:
        """`model.KEY` is short for `model.LABEL.KEY` where there is one model."""
        first, *rest = key.split(".")
        if first != "model" or not rest or "model" in self.axes or len(titles := self.titles) > 1:
            return key
        return key if rest[0] in titles else ".".join([first, *titles, *rest])

    def put(self, key: str, value: Any, lines: Mapping[KeyPath, int] | None = None) -> None:
        """Change a dotted key, also in the models that override it. `model.LABEL.KEY` changes one model.

        `lines` say where the value and its parts were written.
        """
        first, *rest = key.split(".")
        if first == "model" and rest:
            titles = self.titles
            if len(rest) > 1 and rest[0] in titles:
                self._put(("model", titles.index(rest[0])), rest[1:], value, lines)
            elif len(titles) == 1 and (len(rest) == 1 or rest[0] in _OVERRIDABLE):
                self._put(("model", 0), rest, value, lines)
            else:
                hint = suggest(rest[0], titles)
                raise UserError(f"{key}: name the model, as in model.LABEL.{rest[-1]}. {hint}")
            return
        self._put((), [first, *rest], value, lines)
        own = rest if first == "window" else [first, *rest]
        if rest and own[0] in _OVERRIDABLE and self.settings.get("model"):
            for index, entry in enumerate(self.entries()):
                if entry.get(own[0]):
                    self._put(("model", index), own, value, lines)

    def _put(
        self, within: KeyPath, names: list[str], value: Any, lines: Mapping[KeyPath, int] | None = None
    ) -> None:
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
        self.lines |= {(*changed, *at): line for at, line in (lines or {}).items()}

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
        files = [str(Path(each).absolute()) for each in paths]
        self._keep_data_sections(files)
        self.set("data.url", None)
        self.set("data.query", None)
        self.set("data.path", files)

    def _keep_data_sections(self, files: list[str]) -> None:
        """Of a matrix's data sets, only those that describe these files still apply."""
        sections = [each for each in as_list(self.axes.get("data")) if isinstance(each, dict)]
        if any(each.keys() & {"path", "url", "query"} for each in sections):
            wanted = [Path(each).resolve() for each in files]
            kept = [
                section
                for section in sections
                if [Path(_absolute(str(each), self._base)).resolve() for each in as_list(section.get("path"))]
                == wanted
            ]
            self._set_axis("data", kept or None)

    def keep_models(
        self, labels: Sequence[str], names: Collection[str] = (), assignments: Sequence[str] = ()
    ) -> None:
        """Run only these. A label that the file lacks is taken as a model's name, one of `names` if given.

        The assignments to `model.` keys follow, so that they reach such a model too.
        """
        entries = self.entries() + (entries_in(self.axes.pop("model")) if "model" in self.axes else [])
        places = {title_of(entry): index for index, entry in enumerate(entries)}
        dropped = tuple(f"model.{each}." for each in places if each not in labels)
        for keys in (self.axes, self.changes):
            for key in [each for each in keys if f"{each}.".startswith(dropped)]:
                del keys[key]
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

    @property
    def titles(self) -> list[str]:
        return [title_of(entry) for entry in entries_in(self.settings.get("model") or "auto")]

    def entries(self) -> list[dict[str, Any]]:
        """The model entries, rewritten in place as a list of mappings."""
        listed = self.settings.get("model") or "auto"
        if not isinstance(listed, list | tuple):
            self.lines |= {
                ("model", 0, *at[1:]): line for at, line in self.lines.items() if at[:1] == ("model",)
            }
        self.settings["model"] = entries_in(listed)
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


def _is_within(key: str, section: str) -> bool:
    return f"{key}.".startswith(f"{section}.")


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def entries_in(models: Any) -> list[dict[str, Any]]:
    """As mappings. An axis of models may hold lists of them."""
    if isinstance(models, list | tuple):
        return [entry for each in models for entry in entries_in(each)]
    return [models if isinstance(models, dict) else {"name": models}]


def title_of(entry: Mapping[str, Any]) -> str:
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
            source.put("data.url", experiment.data.url)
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
