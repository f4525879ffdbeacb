"""track.csv. Its older rows are kept ready as text, so that writing it again costs little."""

import shutil
from collections.abc import Mapping
from itertools import accumulate
from pathlib import Path
from typing import Any

import pyarrow as pa

from crosscast.dataset import Dataset
from crosscast.forecast.issued import Issued
from crosscast.store.files import atomically, quick_csv, read_bundle, reading, write_bundle
from crosscast.store.forecast_table import forecast_table
from crosscast.store.layout import UPDATES
from crosscast.store.state import State, pack_issued, unpack_issued

FILE = "track.csv"
MOST_ROWS = 1_000_000
"""A spreadsheet holds no more."""

Labels = Mapping[str, Mapping[str, Any]]
"""For each model, the leading columns of its rows."""


def track_table(issued: Mapping[str, Issued], labels: Labels, data: Dataset) -> pa.Table:
    tables = (
        forecast_table(labels[name], data, each.within(data), scored=True) for name, each in issued.items()
    )
    return pa.concat_tables(tables).sort_by("origin")


def write_batch(folder: Path, name: str, issued: dict[str, Issued], labels: Labels, data: Dataset) -> int:
    """Returns its number of rows."""
    write_bundle(folder / UPDATES / name, pack_issued(issued))
    return _write_text(folder, name, track_table(issued, labels, data))


def rescore_batch(folder: Path, name: str, labels: Labels, data: Dataset) -> int:
    """After a correction. Returns its number of rows."""
    issued = unpack_issued(read_bundle(_text_file(folder, name)))
    return _write_text(folder, name, track_table(issued, labels, data))


def write_track(folder: Path, state: State, latest: pa.Table) -> None:
    """With as many of the earlier batches as a spreadsheet has room for."""
    header, _, rows = quick_csv(latest).partition(b"\n")
    sizes = accumulate(each["rows"] for each in reversed(state.settled))
    kept = sum(size + len(latest) <= MOST_ROWS for size in sizes)
    with atomically(folder / FILE) as draft, draft.open("wb") as track:
        track.write(header + b"\n")
        for each in state.settled[len(state.settled) - kept :]:
            with reading(path := _text_file(folder, each["file"])), path.open("rb") as batch:
                batch.readline()
                shutil.copyfileobj(batch, track, 2**20)
        track.write(rows)


def _write_text(folder: Path, name: str, table: pa.Table) -> int:
    with atomically(_text_file(folder, name)) as draft:
        draft.write_bytes(quick_csv(table))
    return len(table)


def _text_file(folder: Path, name: str) -> Path:
    return folder / UPDATES / f"{Path(name).name}.csv"
