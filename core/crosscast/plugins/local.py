"""Plugins that are not installed: a Python file, a module, or classes passed in Python."""

import importlib.util
import inspect
import re
import sys
import sysconfig
import traceback
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

from crosscast.abilities import is_neutral, native_backend
from crosscast.errors import UserError, suggest
from crosscast.plugins.hooks import Hooks, Provided, hookimpl
from crosscast.plugins.registry import Plugins


class _Classes:
    def __init__(self, classes: Iterable[type]) -> None:
        self._classes = {model_name(each): each for each in classes}

    @hookimpl
    def crosscast_models(self) -> Provided:
        return {name: each for name, each in self._classes.items() if not _is_loss(each)}

    @hookimpl
    def crosscast_losses(self) -> Provided:
        return {name: each for name, each in self._classes.items() if _is_loss(each)}


def _is_loss(item: type) -> bool:
    return getattr(item, "plugin_kind", None) == "loss"


def model_name(model: type) -> str:
    """MyGRUModel is my_gru_model."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z])", "_", model.__name__).lower()


def load_plugins(local: Iterable[Any] = ()) -> Plugins:
    """The installed plugins and these. A file with no hook provides the models and losses that it defines."""
    plugins = Plugins()
    for item in dict.fromkeys(local):
        plugin = _import_file(Path(item)) if isinstance(item, str | Path) else item
        if isinstance(plugin, type):
            _send_as_it_is_now(plugin)
            plugins.add(_Classes([plugin]), f"the class {plugin.__module__}.{plugin.__qualname__}")
        elif _has_hooks(plugin, str(item)):
            plugins.add(plugin, str(item))
        elif classes := _own_classes(plugin, plugins):
            plugins.add(_Classes(classes), str(item))
        else:
            raise UserError(f"{item} defines no model class and no crosscast_ hook.")
    return plugins


def _has_hooks(plugin: object, provider: str) -> bool:
    """A hook that would never be called is refused."""
    hooks = [name for name in dir(Hooks) if name.startswith("crosscast_")]
    names = [
        name for name in dir(plugin) if name.startswith("crosscast_") and callable(getattr(plugin, name))
    ]
    for name in names:
        if name not in hooks:
            raise UserError(f'{provider}: no hook "{name}". {suggest(name, hooks)}')
        if not hasattr(getattr(plugin, name), "crosscast_impl"):
            raise UserError(f"{provider}: put @hookimpl, from crosscast.plugins, above {name}.")
    return bool(names)


def _send_as_it_is_now(model: type) -> None:
    """A waiting worker would run the version of the user's module that it imported before their last edit."""
    import cloudpickle

    module = sys.modules.get(model.__module__)
    file = getattr(module, "__file__", None)
    installed = file and file.startswith((sysconfig.get_path("stdlib"), sysconfig.get_path("purelib")))
    if file and not installed and not model.__module__.startswith("crosscast"):
        cloudpickle.register_pickle_by_value(module)


def _own_classes(module: ModuleType, plugins: Plugins) -> list[type]:
    name = getattr(module, "__name__", None)
    own = [each for _, each in inspect.getmembers(module, inspect.isclass) if each.__module__ == name]
    backends = plugins["backend"].offers
    return [each for each in own if _is_loss(each) or is_neutral(each) or native_backend(each, backends)]


def _import_file(path: Path) -> ModuleType:
    import cloudpickle

    spec = importlib.util.spec_from_file_location(
        f"crosscast_local_{re.sub(r'[^A-Za-z0-9]', '_', path.stem)}", path
    )
    if not path.is_file() or spec is None or spec.loader is None:
        raise UserError(f"no Python file {path}.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        lines = [
            each.lineno for each in traceback.extract_tb(error.__traceback__) if each.filename == spec.origin
        ]
        raise UserError(
            f"{path}{f':{lines[-1]}' if lines else ''}: {type(error).__name__}: {error}"
        ) from None
    cloudpickle.register_pickle_by_value(module)  # workers, on this machine or another, cannot import it
    return module
