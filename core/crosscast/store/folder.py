"""Claims a folder for one run, and keeps finished work in it until the run is complete."""

import re
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import datetime
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from crosscast.arrays import Arrays
from crosscast.bundle import Bundle
from crosscast.errors import UserError
from crosscast.store import manifest
from crosscast.store.files import DRAFT, read_arrays, read_bundle, write_arrays, write_bundle
from crosscast.store.layout import UNFINISHED, is_run_folder
from crosscast.store.outputs import check_folder, is_vacant

RUNS = Path("runs")


class Unfinished:
    """The backtest's `Cache`, on disk: each finished task, and each running one's latest checkpoint."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / UNFINISHED

    def has(self, key: str) -> bool:
        return (self.path / f"{key}.json").exists()

    def get(self, key: str) -> Bundle:
        return read_bundle(self.path / key)

    def put(self, key: str, bundle: Bundle) -> None:
        write_bundle(self.path / key, bundle)

    def checkpoint(self, key: str) -> Arrays | None:
        path = self.path / f"{key}.checkpoint"
        return read_arrays(path) if path.exists() else None

    def keep(self, key: str, checkpoint: Arrays | None) -> None:
        if checkpoint is None:
            (self.path / f"{key}.checkpoint").unlink(missing_ok=True)
        else:
            write_arrays(self.path / f"{key}.checkpoint", checkpoint)


def file_name(text: str) -> str:
    """Users' text made safe as one part of a path."""
    return re.sub(r"[^\w-]+", "_", text)[:60]


def check_destination(out: Path | None, name: str, resume: bool) -> Path | None:
    """The folder to resume, or the one asked for if it is free. Cheap, so that it can be done first."""
    if resume and out is None:
        return latest_unfinished(name, UNFINISHED)
    if out is None:
        check_folder(RUNS)
        return None
    if resume and (out / manifest.FILE).exists():
        manifest.Manifest.read_from(out)  # it may be some other program's folder
        return out
    if resume and (out / UNFINISHED).exists():
        return out
    require_vacant(out, UNFINISHED)
    if not is_run_folder(out):  # else it is claimed already, and has no results yet
        check_folder(out)
    return out


def latest_unfinished(name: str, mark: str) -> Path:
    """`mark` is the subfolder that holds the work in progress, and the lock."""
    pattern = re.compile(rf"{re.escape(file_name(name))}-\d{{8}}-\d{{6}}(-\d+)?")
    unfinished = [each.parent for each in RUNS.glob(f"*/{mark}") if pattern.fullmatch(each.parts[1])]
    if not unfinished:
        raise UserError(f"there is no unfinished run of {name} in {RUNS}. Name its folder with --out.")
    return max(unfinished)


def require_vacant(out: Path, mark: str) -> None:
    if not is_vacant(out, lambda name: name == mark or DRAFT.fullmatch(name)):
        hint = " Add --resume to continue its run." if (out / mark).exists() else ""
        raise UserError(
            f"{out} already holds something, and is never overwritten. Choose another --out.{hint}"
        )


def locked_folder(out: Path | None, name: str, mark: str) -> tuple[Path, AbstractContextManager[object]]:
    """The folder, made if need be, and its lock, which is held already."""
    try:
        folder = out or _fresh(name)
        (folder / mark).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"cannot make the run folder {error.filename}: {error.strerror}.") from None
    try:
        return folder, FileLock(folder / mark / "lock").acquire(blocking=False)
    except Timeout:
        raise UserError(f"another run is writing to {folder}.") from None


@contextmanager
def claim(out: Path | None, name: str, resume: bool) -> Iterator[Path]:
    """The run's folder, locked against other runs. Work in progress is cleared once the run is complete."""
    folder, lock = locked_folder(out, name, UNFINISHED)
    try:
        with lock:
            check_destination(folder, name, resume)  # another run may have come and gone since the first look
            for draft in folder.rglob(".*.partial"):
                if DRAFT.fullmatch(draft.name):
                    draft.unlink()
            yield folder
    finally:
        recorded = (folder / manifest.FILE).exists()  # a folder may be claimed for work that precedes its run
        if recorded and manifest.Manifest.read_from(folder).succeeded:
            shutil.rmtree(folder / UNFINISHED, ignore_errors=True)


def _fresh(name: str) -> Path:
    stem = f"{file_name(name)}-{datetime.now():%Y%m%d-%H%M%S}"
    RUNS.mkdir(exist_ok=True)
    for attempt in count(1):
        folder = RUNS / (stem if attempt == 1 else f"{stem}-{attempt}")
        with suppress(FileExistsError):
            folder.mkdir()
            return folder
    raise AssertionError
