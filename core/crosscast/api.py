"""`crosscast.run`, `crosscast.load` and `crosscast.update`."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crosscast.errors import JobError
from crosscast.experiment.loading import ExperimentSource, load_experiment, paths_or_frame
from crosscast.experiment.matrix import combinations
from crosscast.experiment.schema import Experiment
from crosscast.plugins import Plugins
from crosscast.plugins.local import load_plugins, model_name
from crosscast.runs.driver import run_experiment

if TYPE_CHECKING:
    import pandas as pd

    from crosscast.runs.matrix import Matrix
    from crosscast.runs.run import Run
    from crosscast.runs.updating import Update


def run(
    experiment: str | Path | Mapping[str, Any] | Experiment,
    data: pd.DataFrame | str | Path | list[str | Path] | None = None,
    *,
    out: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    plugins: Iterable[Any] = (),
    resume: bool = False,
    report: bool = True,
) -> Run | Matrix:
    """Train, score and forecast, and write a run folder; with `matrix`, one for each combination.

    `data` takes the place of `data.path`. `settings` changes dotted keys, as `--set` does. `plugins` are
    Python files, modules or model classes; a class may also stand where a model's name would. A job that
    fails is logged and left out of the tables; if only baselines are left, that is raised as a `JobError`.
    """
    source, loaded, frame = prepare(experiment, data, settings, plugins)
    arguments = loaded, frame, Path(out) if out else None, resume, None, () if report else None
    if not source.axes:
        result = run_experiment(source, *arguments)
        _require_a_model([result])
        return result
    from crosscast.runs.matrix_driver import run_matrix

    matrix = run_matrix(combinations(source), *arguments)
    _require_a_model(matrix.runs.values())
    return matrix


def _require_a_model(runs: Iterable[Run]) -> None:
    errors = [job.error for each in runs for job in each.manifest.jobs if not job.baseline]
    if errors and all(errors):
        raise JobError(f"every model failed, the first because {errors[0]}")


def prepare(
    experiment: str | Path | Mapping[str, Any] | Experiment,
    data: Any,
    settings: Mapping[str, Any] | None = None,
    plugins: Iterable[Any] = (),
) -> tuple[ExperimentSource, Plugins, pd.DataFrame | None]:
    """From a Python caller's arguments to the experiment, its plugins, and the table if one was given."""
    source = load_experiment(experiment)
    classes: list[type] = []
    source.settings = _named(source.settings, classes)
    for key, value in (settings or {}).items():
        source.set(key, _named(value, classes))
    paths, frame = paths_or_frame(data)
    if data is not None:
        source.use_data(paths)  # none for a table, so that the saved experiment names no file it never read
    return source, load_plugins([*_listed(plugins), *classes]), frame


def load(folder: str | Path, *, plugins: Iterable[Any] = ()) -> Run | Matrix:
    """Open a run's or a matrix's folder.

    Nothing in it is executed, so a model that is not installed must be in `plugins`.
    """
    from crosscast.runs.run import Run
    from crosscast.store.matrix_folder import is_matrix_folder

    if is_matrix_folder(Path(folder)):
        from crosscast.runs.matrix import Matrix

        return Matrix(Path(folder), load_plugins(_listed(plugins)))
    return Run(Path(folder), load_plugins(_listed(plugins)))


def update(
    folder: str | Path,
    data: pd.DataFrame | str | Path | list[str | Path] | None = None,
    *,
    retrain: bool = False,
    undo: bool = False,
    out: str | Path | None = None,
    plugins: Iterable[Any] = (),
) -> Update:
    """Keep new rows in a run, score its earlier forecasts and write the next, as `runexp update` does."""
    from crosscast.runs.updating import update_run

    return update_run(Path(folder), load_plugins(_listed(plugins)), data, retrain, out, undo)


def _listed(plugins: Any) -> list[Any]:
    return list(plugins) if isinstance(plugins, Iterable) and not isinstance(plugins, str) else [plugins]


def _named(value: Any, classes: list[type]) -> Any:
    """The settings with each class replaced by its name, and added to `classes`."""
    if isinstance(value, type):
        classes.append(value)
        return model_name(value)
    if isinstance(value, dict):
        return {key: _named(each, classes) for key, each in value.items()}
    return [_named(each, classes) for each in value] if isinstance(value, list | tuple) else value
