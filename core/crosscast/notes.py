"""Notes for the user travel through `logging`, so that Python callers can route or silence them."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager


class _Collector(logging.Filter):
    def __init__(self) -> None:
        super().__init__()
        self.notes: list[str] = []

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno != logging.WARNING:
            return True
        fresh = record.getMessage() not in self.notes
        self.notes += [record.getMessage()] * fresh
        return fresh


log = logging.getLogger("crosscast")


@contextmanager
def collecting_notes() -> Iterator[list[str]]:
    """Gathers the notes logged meanwhile, and lets each through once, however many folds and jobs repeat it."""
    collector = _Collector()
    log.addFilter(collector)
    try:
        yield collector.notes
    finally:
        log.removeFilter(collector)
