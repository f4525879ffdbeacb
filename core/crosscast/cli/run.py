"""`runexp FILE.yaml`"""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from crosscast.cli.options import (
    Assignments,
    DataFiles,
    ExperimentFile,
    PlotFolder,
    PlotFormat,
    PluginFiles,
    Quiet,
    open_experiment,
)
from crosscast.notes import log

if TYPE_CHECKING:
    from crosscast.experiment.loading import ExperimentSource
    from crosscast.plugins import Plugins
    from crosscast.report.figure_files import FigureFiles
    from crosscast.runs.collecting import RunWatcher


def run(
    file: ExperimentFile,
    data: DataFiles = None,
    links: Annotated[Path | None, Option(help="Read this file instead of data.links.")] = None,
    model: Annotated[list[str] | None, Option(help="Run only this label, or this model; repeatable.")] = None,
    backend: Annotated[list[str] | None, Option(help="torch or tensorflow; repeatable.")] = None,
    device: Annotated[list[str] | None, Option(help="auto, cpu, cuda or cuda:N; repeatable.")] = None,
    seed: Annotated[list[int] | None, Option(help="Repeatable.")] = None,
    assignments: Assignments = None,
    out: Annotated[Path | None, Option(help="The run folder. Default: runs/NAME-TIMESTAMP.")] = None,
    plugin: PluginFiles = None,
    plots: PlotFolder = None,
    plot_format: PlotFormat = "png",
    resume: Annotated[
        bool, Option("--resume", help="Continue the run in --out, or the latest unfinished one.")
    ] = False,
    quiet: Quiet = False,
) -> None:
    """Train, score and compare the models of an experiment."""
    from crosscast.plugins.local import load_plugins

    if quiet:
        log.setLevel(logging.ERROR)
    of_models = [each for each in assignments or () if model and each.startswith("model.")]
    source = open_experiment(file, data, [each for each in assignments or () if each not in of_models])
    plugins = load_plugins(plugin or ())
    if model:
        source.keep_models(list(dict.fromkeys(model)), plugins["model"].offers, of_models)
    if links:
        source.set("data.links", str(links.absolute()))
    for key, values in {"backend": backend, "device": device, "seed": seed}.items():
        if values:
            source.set(key, values)
    succeeded = (_run_matrix if source.axes else _run_one)(
        source, plugins, out, resume, quiet, plots, plot_format
    )
    if not succeeded:
        raise Exit(1)


def _run_one(
    source: ExperimentSource,
    plugins: Plugins,
    out: Path | None,
    resume: bool,
    quiet: bool,
    plots: Path | None,
    suffix: str,
) -> bool:
    from crosscast.runs.driver import run_experiment

    figures = None
    if plots:
        from crosscast.store.folder import check_destination

        figures = _figure_files(plots, suffix, source, check_destination(out, source.name, resume))
    with _progress(quiet) as watcher:
        result = run_experiment(source, plugins, None, out, resume, watcher)

    from crosscast.cli.summary import print_summary

    try:
        if figures:
            figures.write(result.study)
    finally:
        print_summary(result)  # the run is saved, whatever became of its figures
    return result.manifest.succeeded


def _run_matrix(
    source: ExperimentSource,
    plugins: Plugins,
    out: Path | None,
    resume: bool,
    quiet: bool,
    plots: Path | None,
    suffix: str,
) -> bool:
    from crosscast.cli.matrix_summary import print_matrix
    from crosscast.experiment.matrix import combinations
    from crosscast.report.study import Study
    from crosscast.runs.matrix_driver import run_matrix
    from crosscast.store.matrix_folder import check_matrix_destination
    from crosscast.store.saved_run import SavedRun

    every, out = combinations(source), check_matrix_destination(out, source.name, resume)
    figures = {
        each.name: _figure_files(plots / each.name, suffix, each.source, out and out / each.name)
        for each in every
        if plots
    }
    with _progress(quiet) as watcher:
        matrix = run_matrix(every, plugins, None, out, resume, watcher)
    try:
        for name in filter(figures.get, matrix.runs):
            figures[name].write(Study([SavedRun(matrix.folder / name, plugins)]))
    finally:
        print_matrix(matrix)
    return not matrix.failures


@contextmanager
def _progress(quiet: bool) -> Iterator[RunWatcher | None]:
    from crosscast.cli.progress import progress_bars

    try:
        with progress_bars(shown=not quiet) as watcher:
            yield watcher
    except KeyboardInterrupt:
        print("Interrupted. Finished jobs are kept: run the same command with --resume.", file=sys.stderr)
        raise Exit(130) from None


def _figure_files(folder: Path, suffix: str, source: ExperimentSource, run: Path | None) -> FigureFiles:
    from crosscast.report.figure_files import FigureFiles

    figures = FigureFiles(folder, suffix, run)
    figures.check_names(entry.title for entry in source.experiment.model)
    return figures
