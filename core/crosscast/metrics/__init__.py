"""Errors in original units and float64."""

from crosscast.metrics.metric import Metric, Scored, as_loss

__all__ = ["Metric", "Scored", "as_loss"]
