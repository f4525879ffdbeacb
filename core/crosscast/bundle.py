"""The one form in which state is sent and saved: JSON facts and named arrays, so loading runs no code."""

from dataclasses import dataclass, field
from typing import Any

from crosscast.arrays import Arrays


@dataclass(frozen=True, eq=False)
class Bundle:
    facts: dict[str, Any] = field(default_factory=dict)
    arrays: Arrays = field(default_factory=dict)


def nested(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def under(prefix: str, arrays: Arrays) -> Arrays:
    """The inverse of `nested`."""
    start = f"{prefix}/"
    return {name.removeprefix(start): array for name, array in arrays.items() if name.startswith(start)}
