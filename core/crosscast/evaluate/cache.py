"""Where finished tasks wait until their job is complete."""

from typing import Protocol

from crosscast.arrays import Arrays
from crosscast.bundle import Bundle


class Cache(Protocol):
    def has(self, key: str) -> bool: ...

    def get(self, key: str) -> Bundle: ...

    def put(self, key: str, bundle: Bundle) -> None: ...

    def checkpoint(self, key: str) -> Arrays | None:
        """The latest of a task that was interrupted."""

    def keep(self, key: str, checkpoint: Arrays | None) -> None:
        """None removes it."""


class MemoryCache:
    """It ends with its process, so it keeps no checkpoint."""

    def __init__(self) -> None:
        self._bundles: dict[str, Bundle] = {}

    def has(self, key: str) -> bool:
        return key in self._bundles

    def get(self, key: str) -> Bundle:
        return self._bundles[key]

    def put(self, key: str, bundle: Bundle) -> None:
        self._bundles[key] = bundle

    def checkpoint(self, key: str) -> None:
        return None

    def keep(self, key: str, checkpoint: Arrays | None) -> None:
        pass
