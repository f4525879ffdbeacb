"""Writes report.html."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from crosscast.report.parts import Section

if TYPE_CHECKING:
    from crosscast.runs.run import Run


def write_report(run: "Run", sections: Sequence[Section] = ()) -> Path:
    """Write the run's report.html, or replace it. Extra `sections` follow the leaderboard."""
    raise NotImplementedError
