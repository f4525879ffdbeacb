"""Notes for the user travel through `logging`, so that Python callers can route or silence them."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager


class _Collector(logging.Filter):
    def __init__(self, shown_from: int) -> None:
        super().__init__()
        self.shown_from = shown_from
        self.notes: list[str] = []

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno == logging.WARNING:
            if record.getMessage() in self.notes:
                return False
            self.notes.append(record.getMessage())
        return record.levelno >= self.shown_from


log = logging.getLogger("crosscast")


@contextmanager
def collecting_notes() -> Iterator[list[str]]:
    """Gathers the notes logged meanwhile, even silenced ones, and lets each through once at most."""
    collector, level = _Collector(log.getEffectiveLevel()), log.level
    log.addFilter(collector)
    log.setLevel(min(collector.shown_from, logging.WARNING))
    try:
        yield collector.notes
    finally:
        log.removeFilter(collector)
        log.setLevel(level)
