"""`runexp FILE.yaml`"""

import logging
import sys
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
    from crosscast.report.figure_files import FigureFiles


def run(
    file: ExperimentFile,
    data: DataFiles = None,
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
    from crosscast.cli.progress import progress_bars
    from crosscast.plugins.local import load_plugins
    from crosscast.runs.driver import run_experiment

    if quiet:
        log.setLevel(logging.ERROR)
    of_models = [each for each in assignments or () if model and each.startswith("model.")]
    source = open_experiment(file, data, [each for each in assignments or () if each not in of_models])
    plugins = load_plugins(plugin or ())
    if model:
        source.keep_models(list(dict.fromkeys(model)), plugins["model"].offers, of_models)
    for key, values in {"backend": backend, "device": device, "seed": seed}.items():
        if values:
            source.set(key, values)
    figures = _figure_files(plots, plot_format, source, out, resume) if plots else None
    try:
        with progress_bars(shown=not quiet) as watcher:
            result = run_experiment(source, plugins, None, out, resume, watcher)
    except KeyboardInterrupt:
        print("Interrupted. Finished jobs are kept: run the same command with --resume.", file=sys.stderr)
        raise Exit(130) from None

    from crosscast.cli.summary import print_summary

    try:
        if figures:
            figures.write(result.study)
    finally:
        print_summary(result)  # the run is saved, whatever became of its figures
    if any(job.error for job in result.manifest.jobs):
        raise Exit(1)


def _figure_files(
    folder: Path, suffix: str, source: ExperimentSource, out: Path | None, resume: bool
) -> FigureFiles:
    from crosscast.report.figure_files import FigureFiles
    from crosscast.store.folder import check_destination

    figures = FigureFiles(folder, suffix, check_destination(out, source.name, resume))
    figures.check_names(entry.title for entry in source.experiment.model)
    return figures
