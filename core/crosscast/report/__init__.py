"""report.html, its verdict and its figures, all made from a run folder."""

from typing import TYPE_CHECKING, Any

from crosscast.report.parts import Chart, Section, Trace

if TYPE_CHECKING:
    from crosscast.report.page import write_report

__all__ = ["Chart", "Section", "Trace", "write_report"]


def __getattr__(name: str) -> Any:
    """The page needs pandas, which a command must not wait for before it starts its workers."""
    if name != "write_report":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from crosscast.report.page import write_report

    return write_report
