"""Progress bars on standard error: one for the run, and one for each job under way."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crosscast.runs.collecting import RunWatcher


@contextmanager
def progress_bars(shown: bool) -> "Iterator[RunWatcher | None]":
    if not shown:
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=5) as bars:
        whole = bars.add_task("Starting", total=None)
        jobs: dict[str, TaskID] = {}

        def watch(title: str, job_done: float, run_done: float) -> None:
            bars.update(whole, description="All jobs", total=1, completed=run_done)
            if title not in jobs:
                jobs[title] = bars.add_task(f"  {title}", total=1)
            bars.update(jobs[title], completed=job_done)
            if job_done >= 1:
                bars.remove_task(jobs.pop(title))

        yield watch
