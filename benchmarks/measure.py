"""Times a whole command, with the memory of every process that it starts."""

import contextlib
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import psutil

RUNEXP = str(Path(sys.executable).with_name("runexp"))


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    """The most that its processes held together."""
    largest_process: float
    output: str


def measure(command: Sequence[object], status: int = 0) -> Cost:
    """Run it in a scratch folder. Memory is sampled ten times a second."""
    samples, finished = [[0]], threading.Event()

    def watch(process: psutil.Process) -> None:
        while not finished.wait(0.1):
            with contextlib.suppress(psutil.Error):
                samples.append(
                    [each.memory_info().rss for each in (process, *process.children(recursive=True))]
                )

    with tempfile.TemporaryDirectory() as scratch:
        started = time.perf_counter()
        process = psutil.Popen(
            list(map(str, command)), cwd=scratch, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        threading.Thread(target=watch, args=(process,)).start()
        output, _ = process.communicate()
        seconds = time.perf_counter() - started
        finished.set()
    if process.returncode != status:
        raise SystemExit(f"{command} failed:\n{output}")
    return Cost(seconds, max(map(sum, samples)) / 1e6, max(map(max, samples)) / 1e6, output)
