"""Tables and paragraphs as Markdown and as LaTeX. Whatever a cell holds stays text."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from crosscast.report.layout import PageTable

MARKDOWN_MARK, LATEX_MARK = "<!-- Written by Crosscast -->", "% Written by Crosscast"

# An underscore inside a word starts nothing. The last three would become links.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|@")
_LATEX = str.maketrans(
    {each: f"\\{each}" for each in "&%$#_{}"}
    # At the start of a row these would be read as options of the line break before them.
    | {each: f"{{{each}}}" for each in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "`": r"\textasciigrave{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "·": r"$\cdot$",
        "²": r"$^2$",
    }
)


class Part(NamedTuple):
    title: str
    paragraphs: Sequence[str]
    table: PageTable | None = None


def markdown(title: str, parts: Sequence[Part]) -> str:
    blocks = [MARKDOWN_MARK, f"# {_markdown_text(title)}"]
    for part in parts:
        blocks += [f"## {part.title}", *map(_markdown_text, part.paragraphs)]
        if table := part.table:
            headings, *rows = _cells(table, _markdown_text, "**{}**")
            rule = ["---:" if each else "---" for each in table.numeric]
            blocks.append("\n".join(f"| {' | '.join(row)} |" for row in [headings, rule, *rows]))
    return "\n\n".join(blocks) + "\n"


def latex(title: str, parts: Sequence[Part]) -> str:
    """A fragment to `\\input`."""
    blocks = [f"{LATEX_MARK}: {_latex_text(title)}\n% It needs \\usepackage{{booktabs}}."]
    for part in parts:
        blocks += [f"\\paragraph{{{part.title}}}", *map(_latex_text, part.paragraphs)]
        if table := part.table:
            headings, *rows = (
                " & ".join(row) + r" \\" for row in _cells(table, _latex_text, r"\textbf{{{}}}")
            )
            columns = "".join("r" if each else "l" for each in table.numeric)
            body = [r"\toprule", headings, r"\midrule", *rows, r"\bottomrule"]
            blocks.append("\n".join([f"\\begin{{tabular}}{{{columns}}}", *body, r"\end{tabular}"]))
    return "\n\n".join(blocks) + "\n"


def _cells(table: PageTable, escaped: Callable[[str], str], bold: str) -> Iterator[list[str]]:
    yield list(map(escaped, table.headings))
    for row, cells in enumerate(table.rows):
        yield [
            bold.format(escaped(cell)) if (row, column) in table.bold else escaped(cell)
            for column, cell in enumerate(cells)
        ]


def _markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", _one_line(text))


def _latex_text(text: str) -> str:
    return re.sub("-(?=-)", "-{}", _one_line(text).translate(_LATEX))


def _one_line(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f]+", " ", text).strip()
