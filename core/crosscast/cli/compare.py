"""`runexp compare RUN...`"""

from datetime import datetime
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from crosscast.cli.options import PlotFolder, PlotFormat, PluginFiles
from crosscast.errors import UserError


def compare(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Run folders.")],
    out: Annotated[Path | None, Option(help="The report. Default: compare-TIMESTAMP.html.")] = None,
    plots: PlotFolder = None,
    plot_format: PlotFormat = "png",
    plugin: PluginFiles = None,
) -> None:
    """One table, verdict and report across runs."""
    from crosscast.cli.summary import console, print_leaderboard, shown_path
    from crosscast.plugins.local import load_plugins
    from crosscast.report.figure_files import FigureFiles
    from crosscast.report.page import REPORT, render_page
    from crosscast.report.study import Study
    from crosscast.runs.run import Run
    from crosscast.store.outputs import Output

    out = out or Path(f"compare-{datetime.now():%Y%m%d-%H%M%S}.html")
    if out.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"--out names the report, so it must end in .html; {out} does not.")
    folders = list({each.resolve(): each for each in runs}.values())
    own = folders[0] if len(folders) == 1 else None  # a comparison belongs to none of its runs
    report = Output(out, REPORT, run=own)
    figures = FigureFiles(plots, plot_format, own) if plots else None
    plugins = load_plugins(plugin or ())
    study = Study([Run(folder, plugins) for folder in folders])
    page = render_page(study)
    if figures:
        figures.write(study)  # first, since it may still refuse one of its names
    with report.writing() as draft:
        draft.write_bytes(page)
    screen = console()
    print_leaderboard(screen, study.leaderboard, list(study.metrics))
    screen.print(f"\n{study.verdict}")
    screen.print(f"Report: {shown_path(out)}", soft_wrap=True)
