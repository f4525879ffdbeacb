"""`crosscast.run` and `crosscast.load`."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crosscast.errors import JobError
from crosscast.experiment.loading import load_experiment
from crosscast.experiment.schema import Experiment
from crosscast.plugins.local import load_plugins, model_name
from crosscast.runs.driver import run_experiment

if TYPE_CHECKING:
    import pandas as pd

    from crosscast.runs.run import Run


def run(
    experiment: str | Path | Mapping[str, Any] | Experiment,
    data: "pd.DataFrame | str | Path | list[str | Path] | None" = None,
    *,
    out: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    plugins: Iterable[Any] = (),
    resume: bool = False,
) -> "Run":
    """Train, score and forecast, and write a run folder.

    `data` takes the place of `data.path`. `settings` changes dotted keys, as `--set` does. `plugins` are Python
    files, modules or model classes; a class may also stand in the experiment where a model's name would.
    A job that fails is logged and left out of the tables; if no model but the baselines is left, that is raised.
    """
    source = load_experiment(experiment)
    for key, value in (settings or {}).items():
        source.set(key, value)
    if isinstance(data, str | Path | list):
        source.use_data(data if isinstance(data, list) else [data])
        data = None
    classes: list[type] = []
    if "model" in source.settings:
        source.settings["model"] = _named(source.settings["model"], classes)
    result = run_experiment(
        source, load_plugins([*plugins, *classes]), data, Path(out) if out else None, resume
    )
    errors = [job.error for job in result.manifest.jobs if not job.baseline]
    if errors and all(errors):
        raise JobError(f"every model failed, the first because {errors[0]}")
    return result


def load(folder: str | Path, *, plugins: Iterable[Any] = ()) -> "Run":
    """Open a run folder. Nothing in it is executed, so a model that is not installed must be in `plugins`."""
    from crosscast.runs.run import Run

    return Run(Path(folder), load_plugins(plugins))


def _named(value: Any, classes: list[type]) -> Any:
    """The model entries with each class replaced by its name, and added to `classes`."""
    if isinstance(value, type):
        classes.append(value)
        return model_name(value)
    if isinstance(value, dict):
        return {key: _named(each, classes) for key, each in value.items()}
    return [_named(each, classes) for each in value] if isinstance(value, list | tuple) else value
