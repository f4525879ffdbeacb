"""Which backends, devices and executor an experiment runs on. Chosen first, so that workers start early."""

from dataclasses import dataclass
from typing import Any

from crosscast.errors import UserError, install_hint
from crosscast.execute.backends import open_backend
from crosscast.execute.executor import Call, Executor, Send, cores, threads_each
from crosscast.experiment.presets import combine
from crosscast.experiment.schema import Experiment, ModelEntry
from crosscast.notes import Notes
from crosscast.plugins import Lazy, Plugins
from crosscast.plugins.options import checked_options

BASELINES = ("naive", "seasonal_naive", "recent_mean")
FORWARD_ONLY = "numpy"


@dataclass(frozen=True)
class Resources:
    executor: Executor
    backends: dict[str, Any]
    """Each chosen backend's class, or a reference to it. Empty if none is installed."""
    threads: int

    @classmethod
    def start(cls, experiment: Experiment, plugins: Plugins, notes: Notes) -> "Resources":
        models = [
            plugins["model"].offer(entry.name, f"model.{index}.name").item
            for index, entry in enumerate(experiment.model)
        ]
        backends = _backends(experiment.backend or training_backends(plugins)[:1], plugins, notes)
        chosen = plugins["executor"].get(experiment.executor.name, "executor")
        try:
            executor = chosen(**checked_options(chosen, experiment.executor.model_extra or {}, "executor"))
        except ValueError as error:
            raise error if isinstance(error, UserError) else UserError(f"{error}.", "executor") from None
        executor.notes = notes
        # From the experiment alone, never from what is left to do: threads can change the last digit.
        calls = len(experiment.device) * len(experiment.seed) * experiment.split.folds * max(len(backends), 1)
        calls *= sum(
            cores() if _is_divided(entry, model, experiment) else 1
            for entry, model in zip(experiment.model, models, strict=True)
            if entry.name not in BASELINES
        )
        threads = threads_each(min(calls, executor.slots))
        plain = all(isinstance(each, Lazy) and each.plain for each in models)
        executor.warm({} if plain else backends, calls, threads)
        return cls(executor, backends, threads)

    def devices(self, backend: str, requested: list[str]) -> list[str]:
        """The distinct devices that a request comes to. An absent one is refused before any training."""
        if requested in (["auto"], ["cpu"]):
            return requested
        argument = (self.backends[backend], requested, self.threads)
        device = next((each for each in requested if each != "cpu"), "cpu")
        return self.executor.ask(
            Call(f"devices {backend}", _probe, None, argument, backend, device, self.threads)
        )

    def require_backend(self, label: str) -> None:
        if not self.backends:
            raise UserError(
                f'"{label}" needs PyTorch or TensorFlow, and neither is installed. {install_hint("torch")}'
            )


def _is_divided(entry: ModelEntry, model: Any, experiment: Experiment) -> bool:
    parallel = isinstance(model, Lazy) and model.parallel
    return parallel or combine(experiment.training, entry.training).scope == "per_series"


def training_backends(plugins: Plugins) -> list[str]:
    """The installed ones, the quickest to import first."""
    names = [name for name in plugins["backend"].installed() if name != FORWARD_ONLY]
    return sorted(names, key=lambda name: name != "torch")


def _backends(names: list[str], plugins: Plugins, notes: Notes) -> dict[str, Any]:
    """An experiment that compares frameworks still runs where only some of them are installed."""
    if FORWARD_ONLY in names:
        raise UserError("the numpy backend only predicts. Train with torch or tensorflow.", "backend")
    catalog, chosen = plugins["backend"], {}
    installed = catalog.installed()
    for name in names:
        try:
            chosen[name] = catalog.offer(name, "backend").item
        except UserError as error:
            if name not in catalog.offers or name in installed or not set(names) & set(installed):
                raise
            notes.add(f"Running without {name}: {error.message}")
    return chosen


def _probe(_: None, argument: tuple[Any, list[str], int], send: Send) -> list[str]:
    backend, requested, threads = argument
    return list(dict.fromkeys(open_backend(backend, device, threads).device for device in requested))
