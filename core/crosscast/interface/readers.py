"""For a reader: the experiment's `data` section."""

from crosscast.experiment.schema import DataSettings

__all__ = ["DataSettings"]
