"""Writes nn-reference.md from `crosscast.nn`. A test fails when the page is out of date."""

import ast
import inspect
import re
import sys
import textwrap
from annotationlib import Format
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from crosscast import nn
from crosscast.nn.ops import OPERATIONS

PAGE = Path(__file__).with_name("nn-reference.md")
INTRODUCTION = """\
<!-- Written by make_nn_reference.py. Change the docstrings, then run that. -->
# Layers and operations

Everything in `crosscast.nn`, from which a network is [written once](plugins.md#a-network-for-every-backend)
for every backend. In a shape, `...` stands for any number of axes.

Before training, each network takes a trial pass on shapes alone. An operation that is not listed here, a
layer given the wrong shape, or a wrong output is refused there, with its file and line.
"""
LEFT_OUT = {"Layer", "Ops"}
"""Their methods are for trainers, or have a section of their own."""


def section_of(name: str) -> str:
    item = getattr(nn, name)
    if ".layers." not in item.__module__:
        return "Networks"
    return "Layers" if inspect.isclass(item) else "Functions"


def prose(docstring: str) -> str:
    """Shapes become code, or Markdown would take their brackets and stars for its own."""
    paragraphs = (" ".join(each.split()) for each in docstring.split("\n\n"))
    return re.sub(
        r"`[^`]*`|(\[[^\]]*\])",
        lambda found: f"`{found[1]}`" if found[1] else found[0],
        "\n\n".join(paragraphs),
    )


def signature(called: str, function: Any) -> str:
    found = inspect.signature(function, annotation_format=Format.STRING)
    found = found.replace(parameters=[each for each in found.parameters.values() if each.name != "self"])
    if inspect.isclass(function):
        found = found.replace(return_annotation=found.empty)
    text = found.format(max_width=100 - len(called), quote_annotation_strings=False)
    return called + re.sub(r"<class .(\w+).>", r"\1", text)


def documented_names(body: list[ast.stmt]) -> dict[str, str]:
    """The strings below attributes and type aliases, which Python does not keep."""
    return {
        ast.unparse(getattr(node, "target", None) or node.name): following.value.value
        for node, following in pairwise(body)
        if isinstance(node, ast.AnnAssign | ast.TypeAlias) and isinstance(following, ast.Expr)
    }


def members(item: type) -> Iterator[tuple[str, str]]:
    (definition,) = ast.parse(textwrap.dedent(inspect.getsource(item))).body
    yield from documented_names(definition.body).items()
    for name, member in vars(item).items():
        public = not name.startswith("_") or name == "__call__"
        if public and isinstance(member, property):
            yield name, member.__doc__
        elif public and inspect.isfunction(member) and member.__doc__:
            yield signature(name, member), member.__doc__


def entry(name: str, item: Any) -> Iterator[str]:
    yield f"### `{name}`\n"
    if not callable(item):  # a type alias
        yield (
            prose(documented_names(ast.parse(inspect.getsource(sys.modules[item.__module__])).body)[name])
            + "\n"
        )
        return
    if forms := list(calls(name, item)):
        yield "\n".join(["```text", *forms, "```\n"])
    yield prose(inspect.cleandoc(item.__doc__)) + "\n"
    if inspect.isclass(item) and name not in LEFT_OUT and (rows := list(members(item))):
        yield "| Member | Meaning |\n|---|---|"
        yield "".join(f"| `{member}` | {prose(' '.join(text.split()))} |\n" for member, text in rows)


def calls(name: str, item: Any) -> Iterator[str]:
    """How an author makes it and calls it. Crosscast itself makes a `Context`."""
    if name not in {*LEFT_OUT, "Network", "Context"}:
        yield signature(name, item)
        if inspect.isclass(item) and issubclass(item, nn.Layer):
            yield signature("layer", item.__call__)


def render() -> str:
    sections: dict[str, dict[str, Any]] = {"Networks": {}, "Layers": {}, "Functions": {}}
    for name in sorted(nn.__all__, key=str.lower):
        sections[section_of(name)][name] = getattr(nn, name)
    sections["Operations"] = {f"ops.{name}": getattr(nn.Ops, name) for name in sorted(OPERATIONS)}
    lines = [INTRODUCTION, "| Section | Holds |\n|---|---|"]
    for title, items in sections.items():
        links = (f"[`{name.removeprefix('ops.')}`](#{name.replace('.', '').lower()})" for name in items)
        lines.append(f"| [{title}](#{title.lower()}) | {', '.join(links)} |")
    lines.append("")
    for title, items in sections.items():
        lines += [f"## {title}\n", *(line for name, item in items.items() for line in entry(name, item))]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
