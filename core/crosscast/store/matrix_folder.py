"""The folder of a matrix: a run folder for each combination, and matrix.json, which lists them."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from crosscast.errors import UserError
from crosscast.store.files import read_json, reading, write_text
from crosscast.store.folder import check_destination, latest_unfinished, locked_folder, require_vacant
from crosscast.store.outputs import check_folder

FILE = "matrix.json"
# Not the mark of a run, whose folder may hold no other run.
UNFINISHED = ".unfinished-matrix"


class CombinationRecord(BaseModel):
    model_config = ConfigDict(defer_build=True)

    labels: dict[str, str]
    title: str
    folder: Annotated[str, Field(pattern=r"^[^/\\:.]+$")]
    error: str | None = None
    """Why it has no results. A run that lost only some jobs says so in its own manifest."""


class MatrixRecord(BaseModel):
    model_config = ConfigDict(defer_build=True)

    matrix_format: Literal[1] = 1
    name: str
    complete: bool = False
    combinations: list[CombinationRecord]

    def write(self, folder: Path) -> None:
        write_text(folder / FILE, self.model_dump_json(indent=1) + "\n")

    @classmethod
    def read_from(cls, folder: Path) -> MatrixRecord:
        with reading(folder / FILE):
            record = cls.model_validate(read_json(folder / FILE))
        if not record.complete:
            raise UserError(f"{folder} is unfinished. Run its experiment again with: --resume --out {folder}")
        return record


def is_matrix_folder(folder: Path) -> bool:
    with suppress(OSError):
        return b'"matrix_format"' in (folder / FILE).read_bytes()
    return False


def check_matrix_destination(out: Path | None, name: str, resume: bool) -> Path | None:
    """The folder to resume, or the one asked for if it is free."""
    if out is None:
        return latest_unfinished(name, UNFINISHED) if resume else check_destination(None, name, resume)
    if not (resume and is_matrix_folder(out)):
        require_vacant(out, UNFINISHED)
    check_folder(out)
    return out


@contextmanager
def claim_matrix(out: Path | None, name: str, resume: bool) -> Iterator[Path]:
    """The folder, locked against other runs."""
    folder, lock = locked_folder(out, name, UNFINISHED)
    with lock:
        check_matrix_destination(folder, name, resume)  # another may have come and gone since the first look
        yield folder


def mark_finished(folder: Path) -> None:
    """Leaves nothing for `--resume` to find."""
    shutil.rmtree(folder / UNFINISHED, ignore_errors=True)
