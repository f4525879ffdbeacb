"""Series on a regular time grid: what readers produce and every later stage consumes."""

from crosscast.dataset.dataset import Covariate, Dataset, Role
from crosscast.dataset.grid import TimeGrid

__all__ = ["Covariate", "Dataset", "Role", "TimeGrid"]
