"""Holds an ensemble's optional members to the time that it was given."""

import time
from dataclasses import dataclass

from crosscast.errors import JobError
from crosscast.execute.executor import Send
from crosscast.train.runtime import Progress

OUT_OF_TIME = "time ran out, so a rerun may differ."
PACE_SHARE = 0.07
"""After this share of the budget, a model that goes series by series has shown its pace."""


@dataclass(frozen=True)
class Allowance:
    """One task's time, counted from when a worker starts on it."""

    seconds: float
    steady_after: float | None
    """From then on it is stopped as soon as its pace shows that it cannot finish."""

    def enforced(self, send: Send) -> Send:
        started = time.monotonic()

        def watched(message: object) -> None:
            send(message)
            needed = time.monotonic() - started
            if self.steady_after and needed > self.steady_after and isinstance(message, Progress):
                needed /= message.done or 1
            if needed > self.seconds:
                raise JobError(OUT_OF_TIME)

        return watched


class Budget:
    """Its clock starts with the first task that draws on it."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._deadline: float | None = None

    def allowance(self, rounds: int, steady: bool) -> Allowance | None:
        """For one of a model's tasks, of which so many must still run in turn. None if time is up."""
        self._deadline = self._deadline or time.monotonic() + self.seconds
        left = self._deadline - time.monotonic()
        return Allowance(left / rounds, PACE_SHARE * self.seconds if steady else None) if left > 0 else None
