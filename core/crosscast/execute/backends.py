"""Opens a backend, once in each process."""

from functools import cache
from typing import TYPE_CHECKING, Any

from crosscast.plugins.registry import load

if TYPE_CHECKING:
    from crosscast.train.backend import Backend


@cache
def open_backend(backend_class: Any, device: str, threads: int) -> "Backend":
    return load(backend_class)(device, threads)
