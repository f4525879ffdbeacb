"""The default executor: worker processes on this machine, one framework in each."""

import atexit
import contextlib
import os
import pickle
import signal
import sys
import threading
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import cycle, islice
from multiprocessing import Pipe, resource_tracker
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

import cloudpickle
from loky.backend.process import LokyProcess

from crosscast.errors import UserError
from crosscast.execute.executor import Call, Event, Executor, Failed, Message, cores
from crosscast.execute.worker import CANCEL, DATA, serve, worker_environment
from crosscast.plugins.hooks import Lazy

SPARE_SECONDS = 120.0


def _surroundings() -> tuple[list[str], dict[str, str]]:
    """What a worker takes from its driver once, when it starts."""
    prefixes = ("CROSSCAST_", "CUDA_", "HF_", "TF_")
    return list(sys.path), {name: value for name, value in os.environ.items() if name.startswith(prefixes)}


@contextlib.contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """A process started meanwhile inherits this, and prints no traceback if Ctrl-C comes as it starts up."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # starting it later would lift the mask
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


class Worker:
    """Each has its own pipe, so that a killed one cannot take a lock or a queue down with it."""

    def __init__(self, framework: str | None, threads: int, preload: str | None = None) -> None:
        self.framework, self.threads, self.surroundings = framework, threads, _surroundings()
        self.key: str | None = None
        self.data: Any = None
        self.connection, theirs = Pipe()
        environment = worker_environment(framework, threads)
        self.process = LokyProcess(target=serve, args=(theirs, preload), env=environment, daemon=True)
        with _deaf_to_ctrl_c():
            self.process.start()
        theirs.close()

    def suits(self, call: Call) -> bool:
        return call.framework is None or (self.framework, self.threads) == (call.framework, call.threads)

    def start(self, call: Call) -> None:
        try:
            payload = cloudpickle.dumps(replace(call, data=None))
        except (TypeError, pickle.PicklingError) as error:
            problem = f"a plugin's code cannot be sent to a worker process: {error}."
            raise UserError(
                f"{problem} Create that object inside a method, or use `executor: inline`."
            ) from None
        self.key = call.key
        with contextlib.suppress(OSError):  # a dead worker is noticed when its pipe is read
            if call.data is not self.data:
                self.data = call.data
                self.connection.send_bytes(DATA)
                self.connection.send_bytes(cloudpickle.dumps(call.data))
            self.connection.send_bytes(pickle.dumps((call.key, Path.cwd(), payload)))

    def stop(self) -> None:
        """It holds nothing to save, and a framework's own shutdown takes longer than a small job."""
        if self.process.exitcode is None:
            self.process.terminate()
        self.connection.close()

    def cause_of_death(self) -> str:
        self.process.join(5)
        code = self.process.exitcode or 0
        if code >= 0:
            return f"its worker process exited with status {code}."
        hint = " The system does that when memory runs out." if -code == signal.SIGKILL else ""
        return f"its worker process was ended by {signal.Signals(-code).name}.{hint}"


class _Spares:
    """Idle workers are kept for a while, so that a notebook or a script imports its framework only once."""

    def __init__(self) -> None:
        self._workers: list[Worker] = []
        self._lock = threading.Lock()
        self._timer: threading.Timer | None = None
        atexit.register(self.stop)

    def take(self) -> list[Worker]:
        with self._lock:
            workers, self._workers = self._workers, []
            if self._timer:
                self._timer.cancel()
        return workers

    def keep(self, workers: list[Worker]) -> None:
        self.stop()
        with self._lock:
            self._workers, self._timer = workers, threading.Timer(SPARE_SECONDS, self.stop)
            self._timer.daemon = True
            self._timer.start()

    def stop(self) -> None:
        for worker in self.take():
            worker.stop()


_spares = _Spares()


class LocalExecutor(Executor):
    """Worker processes on this machine; by default one for each core."""

    def __init__(self, *, workers: int | None = None) -> None:
        if workers is not None and workers < 1:
            raise ValueError(f"workers must be at least 1, not {workers}")
        self._slots = workers or cores()
        self._pending: list[Call] = []
        self._workers: list[Worker] = []
        for spare in _spares.take():
            if spare.surroundings == _surroundings() and len(self._workers) < self._slots:
                self._workers.append(spare)
            else:
                spare.stop()

    @property
    def slots(self) -> int:
        return self._slots

    def warm(self, backends: Mapping[str, Any], calls: int, threads: int) -> None:
        spares, self._workers = self._workers, []
        for name, backend in islice(cycle(backends.items()), min(calls, self._slots)):
            ready = next((each for each in spares if (each.framework, each.threads) == (name, threads)), None)
            spares = [each for each in spares if each is not ready]
            self._workers.append(
                ready or Worker(name, threads, backend.target if isinstance(backend, Lazy) else None)
            )
        room = self._slots - len(self._workers)
        self._workers += spares[:room]
        for spare in spares[room:]:
            spare.stop()

    def submit(self, call: Call) -> None:
        self._pending.append(call)
        self._dispatch(replacing=False)

    def events(self) -> Iterator[Event]:
        while self._dispatch(replacing=True):
            busy = {worker.connection: worker for worker in self._workers if worker.key}
            worker = busy[wait(list(busy))[0]]  # type: ignore[index]
            try:
                event: Event = worker.connection.recv()
            except (EOFError, OSError):
                event = Failed(str(worker.key), worker.cause_of_death())
                self._dismiss(worker)
            if not isinstance(event, Message):
                worker.key = None
                self._dispatch(replacing=True)  # before the driver spends time on the result
            yield event

    def cancel(self, key: str) -> None:
        for worker in self._workers:
            if worker.key == key:
                with contextlib.suppress(OSError):
                    worker.connection.send_bytes(CANCEL + key.encode())

    def close(self) -> None:
        for worker in [each for each in self._workers if each.key]:
            self._dismiss(worker)
        _spares.keep(self._workers)
        self._workers, self._pending = [], []

    def _dispatch(self, replacing: bool) -> bool:
        """Give out what can start now, and say whether anything is running."""
        for worker in [each for each in self._workers if not each.key and not each.process.is_alive()]:
            self._dismiss(worker)
        for worker in self._workers:
            # A call for this worker's framework first: any other worker could take a plain one.
            suited = [] if worker.key else [call for call in self._pending if worker.suits(call)]
            if suited:
                self._start(worker, min(suited, key=lambda call: call.framework is None))
        while self._pending:
            idle = next((each for each in self._workers if not each.key), None)
            if len(self._workers) >= self._slots:
                if not (idle and replacing):
                    break
                self._dismiss(idle)
            call = self._pending[0]
            self._workers.append(Worker(call.framework, call.threads))
            self._start(self._workers[-1], call)
        return any(worker.key for worker in self._workers)

    def _start(self, worker: Worker, call: Call) -> None:
        self._pending.remove(call)
        worker.start(call)

    def _dismiss(self, worker: Worker) -> None:
        worker.stop()
        self._workers.remove(worker)
