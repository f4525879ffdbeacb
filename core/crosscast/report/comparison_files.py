"""A comparison as CSV, HTML, Markdown and LaTeX."""

import math
from collections.abc import Sequence

from crosscast.report.comparison import Comparison
from crosscast.report.layout import PageTable, environment
from crosscast.report.markup import LATEX_MARK, MARKDOWN_MARK, Part, latex, markdown
from crosscast.report.wording import metric_heading, plus_minus, point_sentence, score_cell
from crosscast.store.files import csv_text
from crosscast.store.outputs import OutputKind

_TABLE = "a table that Crosscast wrote"
KINDS = {
    ".csv": OutputKind.marked(
        _TABLE, rb"[^\n]*model,backend,device,point,jobs,n,[^\n]*,average_rank,folder\n"
    ),
    ".html": OutputKind.marked(_TABLE, rb'\s*<!doctype html>.*<p class="brand">Crosscast matrix</p>'),
    ".md": OutputKind.marked(_TABLE, MARKDOWN_MARK.encode()),
    ".tex": OutputKind.marked(_TABLE, LATEX_MARK.encode()),
}


def render_comparison(comparison: Comparison, suffix: str, title: str, failures: Sequence[str] = ()) -> bytes:
    """`failures` are sentences on what the table lacks."""
    if suffix == ".csv":
        text = csv_text(comparison.table)
    else:
        text = {".html": _html, ".md": markdown, ".tex": latex}[suffix](title, _parts(comparison, failures))
    return text.encode(errors="replace")


def _html(title: str, parts: Sequence[Part]) -> str:
    return environment.get_template("matrix.html").render(title=title, parts=parts)


def _parts(comparison: Comparison, failures: Sequence[str]) -> list[Part]:
    legend = "Each score is the mean over seeds and folds, ± their standard deviation if there are several."
    legend += " A task's rows have the same test targets. Ranks are within a task, and its best is in bold."
    legend = f"{legend} {point_sentence(comparison.table['point'])}".rstrip()
    parts = [Part("Failures", failures)] if failures else []
    parts.append(Part("Scores", [legend], score_table(comparison)))
    if comparison.axes:  # one run's table has all its ranks
        parts.append(Part("Average ranks", comparison.conclusion.splitlines(), rank_table(comparison)))
    return parts


def score_table(comparison: Comparison) -> PageTable:
    table, metrics = comparison.table, list(comparison.metrics)
    names = [*comparison.axes.values(), "model"]
    names += [name for name in ("backend", "device", "point") if len(set(table[name]) - {"none"}) > 1]
    rows = [
        [
            *("" if name == "backend" and row[name] == "none" else row[name] for name in names),
            *(score_cell(name, row[name]) + plus_minus(row[f"{name}_std"]) for name in metrics),
            "-" if math.isnan(row["rank"]) else f"{row['rank']:g}",
        ]
        for row in table.to_dict("records")
    ]
    best = zip(*comparison.best.to_numpy().nonzero(), strict=True)
    return PageTable(
        [*names, *map(metric_heading, metrics), "rank"],
        rows,
        [False] * len(names) + [True] * (len(metrics) + 1),
        frozenset((int(row), len(names) + int(column)) for row, column in best),
    )


def rank_table(comparison: Comparison) -> PageTable | None:
    if not (ranking := comparison.ranking):
        return None
    rows = [
        [row["model"], f"{row['average_rank']:.2f}", str(row["wins"]), "yes" if row["behind"] else ""]
        for row in comparison.ranks.to_dict("records")
    ]
    headings = ["model", "average rank", "tasks won", "behind the leader"][: 4 if ranking.behind else 3]
    leaders = range((ranking.average == ranking.average.min()).sum())
    return PageTable(
        headings,
        [row[: len(headings)] for row in rows],
        [False, True, True, False][: len(headings)],
        frozenset((row, 1) for row in leaders),
    )
