"""Names that a package offers without importing them, so that commands and workers start quickly."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any


def deferred(package: str, homes: Mapping[str, str]) -> Callable[[str], Any]:
    """The package's `__getattr__`. It imports each name on first use, from its module within Crosscast."""

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"crosscast.{homes[name]}"), name)

    return find
