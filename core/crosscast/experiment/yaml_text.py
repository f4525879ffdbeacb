"""YAML text to plain values, remembering the line of every key.

Scalars follow YAML 1.2, because PyYAML's 1.1 reads `1e-3` as text, `NO` as false and `010` as eight.
"""

import re
from typing import Any

import yaml

from crosscast.errors import UserError

MOST_CHARACTERS = 1_000_000
MOST_VALUES = 100_000
MOST_DEPTH = 30

KeyPath = tuple[str | int, ...]

_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_WHOLE = re.compile(r"[-+]?(0|[1-9]\d{0,17})")
_DECIMAL = re.compile(r"[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d+)?")


class Document:
    """`value` is the content; `lines` says where each key stood."""

    def __init__(self, text: str, name: str, within: KeyPath = ()) -> None:
        self.name = name
        self.lines: dict[KeyPath, int] = {}
        self._text_lines = text.splitlines()
        self._count = 0
        if len(text) > MOST_CHARACTERS:
            raise UserError(f"{name}: an experiment may be at most {MOST_CHARACTERS:,} characters long.")
        try:
            root = yaml.compose(text, yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            tabs = " Indent with spaces, not tabs." if "'\\t'" in str(error.problem) else ""
            braces = (
                " Quote a value that holds ${NAME}." if "'{'" in str(error.problem) and "${" in text else ""
            )
            raise UserError(f"{name}:{line}: not valid YAML: {error.problem}.{tabs}{braces}") from None
        except RecursionError:
            raise UserError(f"{name}: the experiment is nested too deeply.") from None
        except yaml.YAMLError as error:
            raise UserError(f"{name}: not valid YAML: {str(error).splitlines()[0]}.") from None
        self.value = None if root is None else self._convert(root, within)

    def _fail(self, node: yaml.Node, problem: str) -> UserError:
        return UserError(f"{self.name}:{node.start_mark.line + 1}: {problem}")

    def _convert(self, node: yaml.Node, path: KeyPath) -> Any:
        self._count += 1
        if self._count > MOST_VALUES or len(path) > MOST_DEPTH:
            limits = f"{MOST_VALUES:,} values or {MOST_DEPTH} levels"
            raise self._fail(node, f"with its aliases expanded, the experiment exceeds {limits}.")
        if not node.tag.startswith("tag:yaml.org,2002:") or "python/" in node.tag:
            raise self._fail(
                node, f"tags such as {node.tag} are not allowed. Quote a value that starts with !."
            )
        self.lines.setdefault(path, node.start_mark.line + 1)
        if isinstance(node, yaml.SequenceNode):
            return [self._convert(item, (*path, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, path)
        assert isinstance(node, yaml.ScalarNode)
        return node.value if node.style else self._scalar(node, path)

    def _mapping(self, node: yaml.MappingNode, path: KeyPath) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._fail(key, "a key must be a plain name.")
            name = key.value.strip()
            if name == "<<":
                for parent in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    inherited = self._convert(parent, (*path, name))
                    if not isinstance(inherited, dict):
                        raise self._fail(key, "<< must be followed by a mapping.")
                    merged = inherited | merged
            elif name in own:
                raise self._fail(
                    key, f'"{name}" is given twice; the first is on line {self.lines[*path, name]}.'
                )
            else:
                self.lines[*path, name] = key.start_mark.line + 1
                own[name] = self._convert(value, (*path, name))
        return merged | own

    def _scalar(self, node: yaml.ScalarNode, path: KeyPath) -> Any:
        text = node.value.strip()
        if not text and self._text_lines:
            rest = self._text_lines[min(node.end_mark.line, len(self._text_lines) - 1)][
                node.end_mark.column :
            ]
            if re.match(r"\s+#\w", rest):
                problem = f'# starts a comment. Quote the value: "{rest.strip()}"'
                raise self._fail(node, f"{'.'.join(map(str, path))}: {problem}")
        if text.lower() in _WORDS and text in (text.lower(), text.title(), text.upper()):
            return _WORDS[text.lower()]
        if re.match(r"(matrix\.)?data(\.|$)", ".".join(map(str, path[:2]))):
            return text  # a column called 1.10 is not one called 1.1
        if _WHOLE.fullmatch(text):
            return int(text)
        return float(text) if _DECIMAL.fullmatch(text) else text


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


# PyYAML quotes text that would read back as another type, and must know which text that is here.
_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(f"^{_DECIMAL.pattern}$"), "-+.0123456789")


def dump(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None)
