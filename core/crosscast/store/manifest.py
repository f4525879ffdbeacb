"""manifest.json: what a run folder holds and how it came about."""

import platform
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from crosscast.errors import UserError
from crosscast.store.files import read_json, reading, write_text

FORMAT_VERSION = 2
FILE = "manifest.json"
JOB_COLUMNS = ["model", "backend", "device", "seed", "fold"]


class _Record(BaseModel):
    model_config = ConfigDict(defer_build=True)


class JobRecord(_Record):
    model: str
    backend: str
    device: str
    seed: int
    fold: int
    baseline: bool
    saved: str | None = None
    """Its folder under models/. Only the last fold's models are saved."""
    error: str | None = None
    start_seconds: float = 0.0
    """From the job's submission to the start of its training: imports, and any wait for a worker."""
    predict_seconds: float = 0.0
    peak_megabytes: float = 0.0
    postprocessing: list[str] = []
    """What each step that was applied does."""

    @property
    def labels(self) -> dict[str, Any]:
        """The leading columns of its rows in every table."""
        return {name: getattr(self, name) for name in JOB_COLUMNS}


class Agreement(_Record):
    """How far one model's test forecasts on two backends lie apart."""

    model: str
    backends: tuple[str, str]
    relative: float
    """The largest difference over the largest forecast, across seeds and folds."""


class Manifest(_Record):
    format_version: int = FORMAT_VERSION
    name: str
    created: str
    complete: bool = False
    versions: dict[str, str]
    data_hash: str
    read: str
    """One line on what was read."""
    repairs: list[str]
    metrics: dict[str, Literal["lower", "higher", "zero", "neither"]] = Field(min_length=1)
    """Which way each is better. The first ranks the models."""
    point: Literal["mean", "median"] | None = None
    """What the point forecasts estimate. Format 1 did not say."""
    devices: list[str] = []
    jobs: list[JobRecord] = []
    agreement: list[Agreement] = []
    notes: list[str] = []
    held_up: str | None = None
    """Why forecast.csv lacks series, if the leading model could not forecast them."""

    @property
    def succeeded(self) -> bool:
        return self.complete and not any(job.error for job in self.jobs)

    @property
    def training(self) -> str:
        """Tells this training of the run from an earlier one."""
        return f"{self.created} {self.data_hash[:16]}"

    def write(self, folder: Path) -> None:
        write_text(folder / FILE, self.model_dump_json(indent=1) + "\n")

    @classmethod
    def read_from(cls, folder: Path) -> Manifest:
        if not (folder / FILE).is_file():
            raise UserError(
                f"{folder} is not a run folder: "
                + (f"it has no {FILE}." if folder.is_dir() else "no such folder.")
            )
        content = read_json(folder / FILE)
        with reading(folder / FILE):
            if content["format_version"] > FORMAT_VERSION:
                found = f"{folder} has format {content['format_version']}, from a newer Crosscast"
                raise UserError(f"{found}; this one reads up to format {FORMAT_VERSION}. Upgrade to open it.")
            return cls.model_validate(content)


def versions(backends: list[str]) -> dict[str, str]:
    found = {"python": platform.python_version()}
    for package in ("crosscast", "numpy", "pandas", *backends):
        with suppress(PackageNotFoundError):
            found[package] = version(package)
    return found
