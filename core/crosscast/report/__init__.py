"""report.html, its verdict and its figures, all made from a run folder."""

from crosscast.report.page import write_report
from crosscast.report.parts import Chart, Section, Trace

__all__ = ["Chart", "Section", "Trace", "write_report"]
