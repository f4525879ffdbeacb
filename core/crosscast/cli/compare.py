"""`runexp compare RUN...`"""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from crosscast.cli.options import PlotFolder, PlotFormat, PluginFiles
from crosscast.errors import UserError

if TYPE_CHECKING:
    from crosscast.report.study import Study
    from crosscast.runs.run import Run


def compare(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Run folders.")],
    out: Annotated[
        Path | None, Option(help="The report, or a .csv, .md or .tex table. Default: compare-TIMESTAMP.html.")
    ] = None,
    plots: PlotFolder = None,
    plot_format: PlotFormat = "png",
    plugin: PluginFiles = None,
) -> None:
    """One table, verdict and report across runs."""
    from crosscast.cli.summary import console, print_leaderboard, shown_path
    from crosscast.plugins.local import load_plugins
    from crosscast.report.comparison_files import KINDS
    from crosscast.report.figure_files import FigureFiles
    from crosscast.report.page import REPORT, render_page
    from crosscast.report.study import Study
    from crosscast.runs.run import Run
    from crosscast.store.outputs import Output

    out = out or Path(f"compare-{datetime.now():%Y%m%d-%H%M%S}.html")
    kinds = KINDS | dict.fromkeys((".html", ".htm"), REPORT)
    if (kind := kinds.get(out.suffix.lower())) is None:
        raise UserError(f"--out must end in .html for the report, or .csv, .md or .tex for its table: {out}.")
    folders = list({each.resolve(): each for each in runs}.values())
    own = folders[0] if len(folders) == 1 else None  # a comparison belongs to none of its runs
    output = Output(out, kind, run=own)
    figures = FigureFiles(plots, plot_format, own) if plots else None
    plugins = load_plugins(plugin or ())
    opened = [Run(folder, plugins) for folder in folders]
    study = Study(opened)
    content = render_page(study) if kind is REPORT else _table(study, opened, out.suffix.lower())
    if figures:
        figures.write(study)  # first, since it may still refuse one of its names
    with output.writing() as draft:
        draft.write_bytes(content)
    screen = console()
    print_leaderboard(screen, study.leaderboard, list(study.metrics))
    screen.print(f"\n{study.verdict}")
    screen.print(f"{'Report' if kind is REPORT else 'Table'}: {shown_path(out)}", soft_wrap=True)


def _table(study: Study, runs: list[Run], suffix: str) -> bytes:
    from crosscast.report.comparison import Comparison, Labelled
    from crosscast.report.comparison_files import render_comparison

    labels = [{"run": label} if study.several else {} for label in study.labels]
    comparison = Comparison(list(map(Labelled, labels, runs, strict=True)))
    return render_comparison(comparison, suffix, " against ".join(study.labels))
