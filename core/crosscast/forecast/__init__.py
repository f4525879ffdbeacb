"""A typed forecast, the steps that post-process it, and how it is scored."""

from crosscast.bundle import Bundle
from crosscast.dataset.stack import HistoryStack
from crosscast.forecast.forecast import Forecast
from crosscast.forecast.postprocess import Postprocessor, ValidationSet
from crosscast.forecast.scoring import Targets, score
from crosscast.forecast.selection import ValidationLoss

__all__ = [
    "Bundle",
    "Forecast",
    "HistoryStack",
    "Postprocessor",
    "Targets",
    "ValidationLoss",
    "ValidationSet",
    "score",
]
