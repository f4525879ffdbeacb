"""Puts a retrained run in the place of the old one, in a way that can be finished after a kill."""

import shutil
from pathlib import Path

from crosscast.store import manifest
from crosscast.store.layout import RESERVED, UNFINISHED, UPDATES

TRAINING, TRAINED, REPLACED = (f"{UPDATES}/{name}" for name in ("training", "trained", "replaced"))
KEPT = frozenset({UPDATES, UNFINISHED, "track.csv", "future.csv", "future.previous.csv", "alerts.csv"})
"""These carry on from one training to the next."""


def commit_retraining(folder: Path) -> None:
    """From the rename on, the new run counts."""
    for name in RESERVED - KEPT:  # an empty file stands for one that only the old run has
        if not (path := folder / TRAINING / name).exists():
            path.touch()
    (folder / TRAINING).rename(folder / TRAINED)
    finish_retraining(folder)


def finish_retraining(folder: Path) -> None:
    if (trained := folder / TRAINED).exists():
        (folder / REPLACED).mkdir(exist_ok=True)
        for new in sorted(trained.iterdir(), key=lambda each: each.name == manifest.FILE):
            old = folder / new.name
            if new.name in KEPT:
                continue
            if old.is_dir():
                old.rename(folder / REPLACED / new.name)
            if new.is_file() and not new.stat().st_size:
                old.unlink(missing_ok=True)
            else:
                new.replace(old)
        trained.rename(folder / REPLACED / trained.name)
    for name in REPLACED, TRAINING:
        shutil.rmtree(folder / name, ignore_errors=True)
