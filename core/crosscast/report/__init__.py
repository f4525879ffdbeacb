"""report.html, its verdict and its figures, all made from a run folder."""

from typing import TYPE_CHECKING

from crosscast.deferred import deferred
from crosscast.report.parts import Chart, Section, Trace

if TYPE_CHECKING:
    from crosscast.report.page import write_report

__all__ = ["Chart", "Section", "Trace", "write_report"]

# The page needs pandas, which a command must not wait for before it starts its workers.
__getattr__ = deferred(__name__, {"write_report": "report.page"})
