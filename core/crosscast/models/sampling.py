"""From a network's distributions to a point forecast, quantiles and sample paths."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from crosscast.abilities import Statistic
from crosscast.arrays import Floats
from crosscast.losses import Frozen
from crosscast.losses.plugin import PluginLoss, Units
from crosscast.nn.network import Batch
from crosscast.nn.numpy_ops import NumpyOps
from crosscast.windows.passes import Passes

FED_BACK_PATHS = 64
"""Drawn for a forecast of several passes, whose later distributions depend on what came before."""
LARGEST_ERROR = 3.0
LEAST_CHANCE = 1e-6


def distribution_of(loss: PluginLoss, output: Floats, units: Units) -> Frozen:
    """Its arrays are [origins, horizon, targets, 1], so that levels or paths can lie along the last axis."""
    parameters = loss.parameters(NumpyOps(), output.astype(np.float64), units)
    return loss.item(**loss.options).frozen([each[..., None] for each in np.broadcast_arrays(*parameters)])


def point_of(distribution: Frozen, statistic: Statistic) -> Floats:
    return distribution.mean() if statistic == "mean" else distribution.ppf(np.array([0.5]))


def standard_errors(distribution: Frozen, actual: Floats, observed: Floats) -> Floats:
    """[windows, horizon, targets], of length 1 along the windows, so that products are correlations."""
    with np.errstate(divide="ignore", invalid="ignore"):
        errors = ((actual[..., None] - distribution.mean()) / distribution.std())[..., 0]
    errors = np.nan_to_num(errors).clip(-LARGEST_ERROR, LARGEST_ERROR) * (observed > 0)
    # One more window for each step keeps its variance above 0, even if none of its values was observed.
    errors = np.concatenate([errors, np.full((1, *errors.shape[1:]), 1e-3)])
    return (errors / np.linalg.norm(errors, axis=0)).astype(np.float32)


@dataclass(frozen=True)
class Sampler:
    """A path's steps rise and fall together as the network's errors did: a Gaussian copula."""

    loss: PluginLoss
    respond: Callable[[Batch], Floats]
    errors: Floats
    """From `standard_errors`."""
    statistic: Statistic
    levels: tuple[float, ...]
    paths: int

    def forecast(self, passes: Passes, names: Sequence[str], horizon: int) -> Floats:
        """[origins, horizon, targets, columns] The point forecast, the quantiles, and then the paths.

        `names` has the series of each origin.
        """
        span, targets = self.errors.shape[1:]
        first = self._distribution(passes, np.zeros((len(names), 0, targets)))
        summary = [point_of(first, self.statistic), first.ppf(np.array(self.levels))]
        count = self.paths or FED_BACK_PATHS * (horizon > span)
        if not count:
            return np.concatenate(summary, 3)
        later = [np.concatenate([*summary, first.ppf(self._chances(names, 0, self.paths))], 3)]
        if horizon > span:
            # Two sets of paths, so that asking for some does not change the forecast.
            paths, means = self._fed_back(passes, names, first, horizon, FED_BACK_PATHS)
            point = means.mean(3) if self.statistic == "mean" else np.median(paths, 3)
            quantiles = np.moveaxis(np.quantile(paths, self.levels, 3, method="inverted_cdf"), 0, 3)
            wanted = (
                self._fed_back(passes, names, first, horizon, self.paths)[0] if self.paths else paths[..., :0]
            )
            later.append(np.concatenate([point[..., None], quantiles, wanted], 3))
        return np.concatenate(later, 1)

    def _fed_back(
        self, passes: Passes, names: Sequence[str], first: Frozen, horizon: int, count: int
    ) -> tuple[Floats, Floats]:
        """For the steps after the first pass: the paths, and the mean of each one's distribution."""
        span, targets = self.errors.shape[1:]

        def as_rows(values: Floats) -> Floats:
            return np.moveaxis(values, 3, 0).reshape(-1, span, targets)

        def as_paths(parts: list[Floats]) -> Floats:
            return np.moveaxis(np.concatenate(parts, 1).reshape(count, len(names), -1, targets), 0, 3)

        copies, drawn, means = (
            passes.repeated(count),
            [as_rows(first.ppf(self._chances(names, 0, count)))],
            [],
        )
        for done in range(span, horizon, span):
            distribution = self._distribution(copies, copies.encode(np.concatenate(drawn, 1)))
            drawn.append(distribution.ppf(as_rows(self._chances(names, done, count))[..., None])[..., 0])
            means.append(distribution.mean()[..., 0])
        return as_paths(drawn[1:]), as_paths(means)

    def _distribution(self, passes: Passes, earlier: Floats) -> Frozen:
        batch, level = passes.batch(earlier)
        return distribution_of(self.loss, self.respond(batch), passes.units(level))

    def _chances(self, names: Sequence[str], done: int, count: int) -> Floats:
        """[origins, horizon, targets, count] A series draws the same whichever others are forecast."""
        from scipy.special import ndtr

        def drawn(name: str) -> Floats:
            random = np.random.default_rng([zlib.crc32(name.encode()), done])
            normal = np.tensordot(
                self.errors, random.standard_normal((-(-count // 2), len(self.errors))), (0, 1)
            )
            # In mirrored pairs, which centres even a few paths.
            return ndtr(np.concatenate([normal, -normal], 2)[..., :count])

        by_name = {name: drawn(name) for name in set(names)}
        return np.stack([by_name[name] for name in names]).clip(LEAST_CHANCE, 1 - LEAST_CHANCE)
