"""Sections as the page's templates take them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from crosscast.report.interactive import Figures
from crosscast.report.parts import Section
from crosscast.report.wording import number, percent

FILE = "report.html"
TEMPLATES = Path(__file__).with_name("templates")
environment = Environment(
    loader=FileSystemLoader(TEMPLATES),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
environment.filters["percent"] = percent


@dataclass(frozen=True)
class PageTable:
    headings: list[str]
    rows: list[list[str]]
    numeric: list[bool]
    bold: frozenset[tuple[int, int]] = frozenset()
    """Cells, by row and column."""

    @classmethod
    def of(cls, frame: pd.DataFrame) -> PageTable:
        rows = [[_cell(value) for value in row] for row in frame.itertuples(index=False)]
        figure = re.compile(r"[-+]?[\d,.]+(e[-+]\d+)?(%| s| MB| ± .*)?|-?|one seed|baseline")
        numeric = [all(figure.fullmatch(row[place]) for row in rows) for place in range(frame.shape[1])]
        return cls([str(name) for name in frame.columns], rows, numeric)


def laid_out(sections: Sequence[Section]) -> dict[str, Any]:
    """The `sections`, and the `content` of their charts."""
    figures, slots = Figures(), list[list[dict[str, Any]]]()
    own = [_laid_out(each, figures, slots) for each in sections]
    return {"sections": own, "content": {"slots": slots, "arrays": list(figures.arrays)}}


def _laid_out(section: Section, figures: Figures, slots: list[list[dict[str, Any]]]) -> dict[str, Any]:
    """Charts that share a title share a slot on the page, where the picker swaps them."""
    titles = dict.fromkeys(chart.title for chart in section.charts)
    own = []
    for title in titles:
        charts = [chart for chart in section.charts if chart.title == title]
        own.append({"index": len(slots), "title": title, "half": charts[0].half, "name": charts[0].name})
        slots.append([{"view": each.view, "caption": each.caption} | figures.figure(each) for each in charts])
    return {
        "title": section.title,
        "paragraphs": section.paragraphs,
        "table": None if section.table is None else PageTable.of(section.table),
        "picker": section.picker,
        "views": list(dict.fromkeys(chart.view for chart in section.charts if chart.view)),
        "slots": own,
    }


def _cell(value: Any) -> str:
    if isinstance(value, Real) and not isinstance(value, bool):
        return f"{value:,}" if isinstance(value, Integral) else number(float(value))
    return "" if value is None else str(value)
