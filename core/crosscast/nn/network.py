"""What a network is given, and what it must return."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crosscast.abilities import Statistic
from crosscast.arrays import Floats
from crosscast.nn.layer import Context, Layer
from crosscast.nn.ops import Tensor


@dataclass(frozen=True)
class Task:
    """The sizes of a model's inputs and output, worked out from the data and the experiment."""

    lookback: int
    horizon: int
    targets: int = 1
    outputs: int = 1
    """One; or one for each quantile, and then one more for a mean; or a distribution's parameters."""
    past: int = 0
    future: int = 0
    static: int = 0
    season: int = 1
    """Steps in the main seasonal cycle; 1 if there is none."""
    point: Statistic = "median"
    """What the point forecast should estimate."""
    memory: int = 12
    """For a `SeriesModel`: the number of latest rows whose mean forecast the training rows best."""
    lags: int = 0
    """The seasonal lags of each target."""
    adaptive: bool = False
    """Whether the series drift and scaling was left to the defaults, so that a window needs its own scale."""
    series: int = 1
    """With `scope: joint`, every run of this many rows of a batch holds all series at one time, in order."""
    links: tuple[tuple[int, int, float], ...] = ()
    """From `data.links`: the place of one series, that of another, and the weight of the link to it."""

    @property
    def adjacency(self) -> Floats:
        """[series, series] The weight of the link from each row's series to each column's; else 0."""
        weights = np.zeros((self.series, self.series))
        for source, target, weight in self.links:
            weights[source, target] = weight
        return weights

    @property
    def lag_channels(self) -> slice:
        """Where `future` and `past` hold each target's lags, then their changes since the origin.

        The flags that follow say whether there is a lag, and are the last channels of `Batch.future`.
        """
        count = self.targets * self.lags
        return slice(self.future - 3 * count, self.future - count)


class Batch(NamedTuple):
    """Scaled, centred windows with no missing value. An input that the task lacks has no channels."""

    history: Tensor
    """[batch, lookback, targets] The targets up to the origin."""
    observed: Tensor
    """[batch, lookback, targets] 1 where history was measured, 0 where it was filled or padded."""
    past: Tensor
    """[batch, lookback, task.past] Covariates, calendar terms and seasonal lags at those same times."""
    future: Tensor
    """[batch, horizon, task.future] Those of them that are known at the times being forecast."""
    static: Tensor
    """[batch, task.static] What does not vary within a window."""


class Network(Layer, ABC):
    """A pure function of its parameters and a batch, with no branch on a tensor's value.

    The constructor takes the `Task`, then keyword-only arguments, which become the model's YAML options.
    """

    model_kind = "network"

    @abstractmethod
    def __call__(self, context: Context, batch: Batch) -> Tensor:
        """[batch, horizon, targets, outputs], in the units of `batch.history`."""
