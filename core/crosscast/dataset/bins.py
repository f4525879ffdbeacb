"""What a dataset keeps of the finer rows that were combined into its steps, so that new rows can carry on."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from crosscast.dataset.grid import TimeGrid

if TYPE_CHECKING:
    from crosscast.dataset.dataset import Dataset


@dataclass(frozen=True)
class Cadence:
    """How those rows come."""

    source: TimeGrid | None
    """Their own grid, if they are regular readings; None if they are events."""
    lead: int | None
    lag: int | None
    """The longest usual ticks from a step's start to its first row, and from its last row to its end."""


@dataclass(frozen=True, eq=False)
class Bins:
    cadence: Cadence
    coverage: "Dataset | None"
    """For each step and target, the share of its readings that are there. None for events."""
    last_rows: "Dataset"
    """The rows in each series' last step, with their times in ticks for `steps`."""
    parts: tuple[tuple[str, int], ...]
    """The series and step of each part period that was left out."""
