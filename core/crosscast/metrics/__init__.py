"""Errors in original units and float64."""

from crosscast.metrics.metric import Metric, Scored

__all__ = ["Metric", "Scored"]
