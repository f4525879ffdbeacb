"""The hooks. A plugin is a module in the `crosscast` entry-point group that implements any of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import pluggy

hookspec = pluggy.HookspecMarker("crosscast")
hookimpl = pluggy.HookimplMarker("crosscast")

Provided = Mapping[str, Any]
"""Names, each with the thing itself or a `Lazy` reference to it."""


@dataclass(frozen=True)
class Lazy:
    """Something imported only when it is used, so that listing plugins stays quick."""

    target: str
    """"module:attribute"."""
    needs: str | None = None
    """A top-level module that must be installed."""
    extra: str | None = None
    """The Crosscast extra that installs it."""
    plain: bool = False
    """For a model that uses no framework, so that none is imported ahead of it."""
    parallel: bool = False
    """For a model whose work is divided over the cores, so that its workers start with one thread each."""

    @property
    def installed(self) -> bool:
        return self.needs is None or find_spec(self.needs) is not None


@dataclass(frozen=True)
class Setting:
    """A key that a plugin adds to the experiment file."""

    type: Any
    default: Any
    description: str


class Hooks:
    @hookspec
    def crosscast_models(self) -> Provided | None:
        """Model classes. A mapping of backend name to class gives one name a native version per backend."""

    @hookspec
    def crosscast_backends(self) -> Provided | None:
        """`Backend` classes."""

    @hookspec
    def crosscast_readers(self) -> Provided | None:
        """Functions that read a table, by lower-case file suffix such as ".jsonl".

        Each is called as `reader(path: Path, settings: DataSettings)` and returns a `pandas.DataFrame`. Its
        columns may be typed or plain text; times, numbers and missing values are then read as for a CSV file.
        """

    @hookspec
    def crosscast_metrics(self) -> Provided | None:
        """`Metric` instances."""

    @hookspec
    def crosscast_losses(self) -> Provided | None:
        """`Loss` and `Distribution` classes, by lower-case name."""

    @hookspec
    def crosscast_postprocessors(self) -> Provided | None:
        """`Postprocessor` classes."""

    @hookspec
    def crosscast_settings(self) -> Provided | None:
        """Keys for the experiment's `report` section, each with its `Setting`."""

    @hookspec
    def crosscast_splits(self) -> Provided | None:
        """`Split` classes."""

    @hookspec
    def crosscast_executors(self) -> Provided | None:
        """`Executor` classes."""

    @hookspec
    def crosscast_commands(self) -> Provided | None:
        """Typer-style functions that become `runexp NAME`."""

    @hookspec
    def crosscast_run_started(self, experiment: Any) -> None:
        """The `Experiment` and its data have passed every check, and training is about to begin."""

    @hookspec
    def crosscast_job_finished(self, metrics: Mapping[str, Any]) -> None:
        """One job was scored; `metrics` is its row of metrics.csv."""

    @hookspec
    def crosscast_run_finished(self, run: Any) -> None:
        """The folder of this `Run` is complete."""
