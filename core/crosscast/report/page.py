"""Writes report.html: one file, with everything that it needs inside it."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol

from crosscast.report.layout import FILE, TEMPLATES, PageTable, environment, laid_out
from crosscast.report.parts import Section
from crosscast.report.sections import build_sections, leaderboard_section
from crosscast.report.study import Study
from crosscast.report.updates import with_updates
from crosscast.report.verdict import Verdict
from crosscast.report.wording import point_sentence
from crosscast.store.files import atomically, reading
from crosscast.store.outputs import OutputKind
from crosscast.store.saved_run import SavedRun

# Every version's template has begun this way.
REPORT = OutputKind.marked(
    "a report that Crosscast wrote",
    rb'\s*<!doctype html>.*</style>\s*<header>\s*<p class="brand">Crosscast (report|comparison)</p>',
)
# Compiled on import, which a run does while its workers are starting.
_page, _parts = (environment.get_template(name) for name in ("report.html", "parts.html"))


class Studied(Protocol):
    """A run that keeps its study, as `crosscast.Run` does."""

    folder: Path

    @property
    def study(self) -> Study: ...


def write_report(run: Studied, sections: Sequence[Section] = ()) -> Path:
    """Write the run's report.html, or replace it. Extra `sections` follow the leaderboard."""
    page, saved = render_page(run.study, sections), run.study.first
    if saved.updates:
        page = with_updates(page, saved, saved.recent.extended(saved.experiment.window.horizon))
    with atomically(run.folder / FILE) as draft:
        draft.write_bytes(page)
    return run.folder / FILE


def render_page(study: Study, extra: Sequence[Section] = ()) -> bytes:
    verdict = study.verdict
    page = _page.render(
        title=" against ".join(study.labels) if study.several else study.first.manifest.name,
        verdict=verdict,
        scale=_scale(verdict),
        runs=[_described(run, label) for run, label in zip(study.runs, study.labels, strict=True)],
        **laid_out(build_sections(study, extra)),
    )
    scripts = (each.read_bytes() for each in (_plotly_script(), TEMPLATES / "report.js"))
    return page.encode(errors="replace") + b"".join(b"\n<script>%b</script>" % each for each in scripts)


def notebook_html(study: Study) -> str:
    table, point = leaderboard_section(study).table, point_sentence([study.first.manifest.point])
    show = _parts.module.notebook  # type: ignore[attr-defined]
    board = None if table is None else PageTable.of(table)
    return str(show(study.verdict, board, point, study.first.folder / FILE))


def _described(run: SavedRun, label: str) -> dict[str, Any]:
    with reading(file := run.folder / "experiment.yaml"):
        settings = file.read_text(encoding="utf-8")
    failed = [job for job in run.manifest.jobs if job.error]
    return {"label": label, "manifest": run.manifest, "settings": settings, "failed": failed}


def _scale(verdict: Verdict) -> dict[str, float] | None:
    """Where no gain, the gain and the ends of its interval fall along a bar, in percent of its length."""
    if not (verdict.gain and verdict.gain.known and (verdict.gain.low or verdict.gain.high)):
        return None
    marks = {"zero": 0, "low": verdict.gain.low, "gain": verdict.gain.percent, "high": verdict.gain.high}
    least, most = min(marks.values()), max(marks.values())
    return {name: round(100 * (value - least) / (most - least), 1) for name, value in marks.items()}


def _plotly_script() -> Path:
    """Found without importing Plotly."""
    spec = find_spec("plotly")
    assert spec and spec.origin
    return Path(spec.origin).parent / "package_data" / "plotly.min.js"
