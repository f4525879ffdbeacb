"""For an executor, or code that submits calls to one. It imports neither NumPy nor pandas."""

from crosscast.execute.executor import (
    Call,
    Cancelled,
    Event,
    Executor,
    Failed,
    Finished,
    Message,
    Send,
    attempt,
    cores,
)
from crosscast.execute.worker import unpack_and_run, worker_environment

__all__ = [
    "Call",
    "Cancelled",
    "Event",
    "Executor",
    "Failed",
    "Finished",
    "Message",
    "Send",
    "attempt",
    "cores",
    "unpack_and_run",
    "worker_environment",
]
