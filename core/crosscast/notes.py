"""Sentences for the user. Each belongs to the result that it describes, and is logged once."""

import logging
from collections.abc import Iterable, Iterator

log = logging.getLogger("crosscast")


class Notes:
    """One run's notes, in order and without repeats."""

    def __init__(self) -> None:
        self._texts: dict[str, None] = {}

    def add(self, text: str) -> None:
        if text not in self._texts:
            self._texts[text] = None
            log.warning("%s", text)

    def extend(self, texts: Iterable[str]) -> None:
        for text in texts:
            self.add(text)

    def __iter__(self) -> Iterator[str]:
        return iter(self._texts)


class NoNotes(Notes):
    """For a trial of a plan. The run that follows gives the notes."""

    def add(self, text: str) -> None:
        pass
