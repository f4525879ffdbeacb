"""The examples that a network learns from, with their weights and what a plugin's loss needs."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crosscast.arrays import Floats, Ints
from crosscast.dataset import Dataset
from crosscast.features.encoding import Encoding
from crosscast.losses.plugin import Units
from crosscast.nn.ops import Ops, Tensor
from crosscast.train.backend import Examples
from crosscast.train.schedule import Training
from crosscast.windows.tables import Tables

BEFORE_FIRST_SALE = 1e-3
"""Not 0, so that a model of a series that has never sold still learns that."""


@dataclass(frozen=True, eq=False)
class TrainingWindows:
    """A `WindowSource`. Its rows are those of `tables`, and a table that is not needed is None."""

    tables: Tables
    row_weights: Tensor = None
    """[rows, 1], or [rows, targets]"""
    step_weights: Tensor = None
    """[horizon, 1]"""
    origin_weights: Tensor = None
    """[rows, 1] Of the whole window from each origin."""
    actual: Tensor = None
    """[rows, targets] In original units."""
    owner: Tensor = None
    scalers: Tensor = None
    """[series, 3, targets] The shift, the scale and the unit."""

    @classmethod
    def build(cls, data: Dataset, encoding: Encoding, tables: Tables, training: Training) -> Self:
        windows, rows = cls(tables), tables.locate(data, np.arange(len(data.steps)))

        def padded(values: Tensor) -> Tensor:
            table = np.zeros((len(tables.values), *values.shape[1:]), values.dtype)
            table[rows] = values
            return table

        if training.row_weights:
            windows = replace(windows, row_weights=padded(_row_weights(data, training.row_weights)))
        if training.step_weights:
            windows = replace(windows, step_weights=np.array(training.step_weights)[:, None])
        if not (loss := training.objective.plugin):
            return windows
        if loss.has_zeros:
            windows = replace(windows, origin_weights=padded(_from_first_sale(data)))
        # A missing value counts for nothing, but its loss must be finite, so it too is a likely value.
        filled = tables.values[rows, None, : len(data.targets), None]
        actual = np.where(
            np.isnan(data.values), encoding.decode(filled, data.owners)[:, 0, :, 0], data.values
        )
        # Only the first training rows were checked. A later one, such as a return, is not learnt from.
        if (impossible := loss.impossible(actual)).any():
            actual = np.where(impossible, 1, actual)
            weights = 1 if windows.row_weights is None else windows.row_weights
            windows = replace(windows, row_weights=padded(1.0 * ~impossible) * weights)
        scalers = np.stack([encoding.target.shift, encoding.target.scale, encoding.unit], axis=1)
        return replace(windows, actual=padded(actual), owner=padded(data.owners), scalers=scalers)

    def counting(self, origins: Ints) -> Self:
        """Any other origin is in a batch only so that these can read it."""
        weights = np.zeros((len(self.tables.values), 1), np.float32)
        weights[origins] = 1 if self.origin_weights is None else self.origin_weights[origins]
        return replace(self, origin_weights=weights)

    def on(self, ops: Ops) -> Self:
        tables = {
            name: ops.constant(each) for name, each in vars(self).items() if isinstance(each, np.ndarray)
        }
        return replace(self, tables=self.tables.on(ops), **tables)

    def examples(self, origins: Tensor) -> Examples:
        return self.with_levels(origins)[0]

    def with_levels(self, origins: Tensor) -> tuple[Examples, Tensor]:
        """The examples, and the level that each was centred on."""
        examples, level = self.tables.with_levels(origins)
        layout, weight = self.tables.layout, examples.weight
        ops = layout.ops
        if self.step_weights is not None:
            weight = weight * self.step_weights
        if self.row_weights is not None:
            weight = weight * ops.take(self.row_weights, self.tables.ahead(origins))
        if self.origin_weights is not None:
            weight = weight * ops.take(self.origin_weights, origins[:, None])
        if self.actual is None:
            return examples._replace(weight=weight), level
        scalers = ops.take(self.scalers, ops.take(self.owner, origins))
        shift, scale, unit = (scalers[:, index : index + 1] for index in range(3))
        units = Units(shift + scale * layout.zero(level), scale * layout.stretch, unit)
        actual = ops.take(self.actual, self.tables.ahead(origins))
        return examples._replace(weight=weight, units=(actual, *units)), level


def _from_first_sale(data: Dataset) -> Floats:
    """[rows, 1] Zeros before a launch are followed by sales, unlike those of a product that has died."""
    sales = np.cumsum((data.values > 0).any(axis=1))
    earlier = np.append(0, sales)[data.starts][data.owners]
    return np.where(sales > earlier, 1, BEFORE_FIRST_SALE)[:, None]


def _row_weights(data: Dataset, name: str) -> Floats:
    """[rows, 1] Only their ratios matter, so the largest becomes 1."""
    weights = np.nan_to_num(data.by_row(name)) * ~np.isnan(data.values).all(axis=1)
    return weights[:, None] / (weights.max() or 1)
