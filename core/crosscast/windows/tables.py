"""The series as a model reads them: stored once, padded in front, and gathered by origin."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crosscast.arrays import Ints, by_length, fill_forward, ranges
from crosscast.dataset import Dataset
from crosscast.dataset.stack import SeriesStack
from crosscast.features.calendar import calendar_terms
from crosscast.features.encoding import Encoding
from crosscast.features.filling import fill_targets
from crosscast.nn.numpy_ops import NumpyOps
from crosscast.nn.ops import Ops, Tensor
from crosscast.train.backend import Examples
from crosscast.windows.layout import WindowLayout, WindowRows

HOST = NumpyOps(np.float32)


@dataclass(frozen=True, eq=False)
class Tables:
    """A training `WindowSource`. Its origins are positions in the padded tables: see `locate`."""

    layout: WindowLayout
    padding: int
    values: Tensor
    """[rows, 2 * targets] The filled targets, then the `WindowRows.source` of each."""
    covariates: Tensor
    """[rows, channels] Future covariates, then past ones."""
    calendar: Tensor
    """[steps, channels] One row for each step of the grid, however many series share it."""
    clock: Tensor
    static: Tensor
    owner: Tensor
    """[rows] The series of each row."""
    offsets: Tensor
    window: Tensor

    @classmethod
    def build(
        cls, data: Dataset, encoding: Encoding, layout: WindowLayout, origins: Ints | None = None
    ) -> Self:
        """If it is only for some `origins`, it is padded no further than they reach."""
        seen = 0 if origins is None else int((origins - data.starts[data.series_of(origins)]).min())
        features, padding = layout.features, max(layout.reach - 1 - seen, 0)
        owner = owners = data.owners
        targets, covariates = encoding.targets(data.values, owners), encoding.covariates(data, owners)
        source = np.empty_like(targets)
        for _, alike in by_length(data.starts, data.stops):
            targets[alike], source[alike] = fill_targets(
                SeriesStack(targets[alike], data.grid), features.fill
            )
            covariates[alike] = fill_forward(covariates[alike])
        targets[np.isnan(targets)], covariates[np.isnan(covariates)] = 0, 0
        calendar, clock = calendar_terms(data, features)
        if padding:
            owner = np.repeat(np.arange(len(data.series), dtype=np.int32), data.stops - data.starts + padding)
            rows, first = ranges(data.starts - padding, data.stops), data.starts.astype(np.int32)[owner]
            real = rows >= first
            rows = np.maximum(rows, first, out=rows).astype(np.int32)
            targets, source, covariates = targets[rows], source[rows] * real[:, None], covariates[rows]
            clock = clock[rows] if features.calendar_channels else clock
        return cls(
            layout,
            padding,
            np.hstack([targets, source], dtype=np.float32),
            covariates,
            calendar,
            clock,
            encoding.static(data, np.zeros(len(data.series), int)),
            owner if features.channels("static") else owner[:0],
            layout.offsets,
            layout.window,
        )

    def locate(self, data: Dataset, origins: Ints) -> Ints:
        return origins + (data.series_of(origins) + 1) * self.padding

    def on(self, ops: Ops) -> Self:
        layout = WindowLayout(self.layout.features, self.layout.lookback, self.layout.horizon, ops)
        tables = {
            name: ops.constant(table) for name, table in vars(self).items() if isinstance(table, np.ndarray)
        }
        return replace(self, layout=layout, **tables)

    def gather(self, origins: Tensor) -> WindowRows:
        ops, features, lookback = self.layout.ops, self.layout.features, self.layout.lookback
        targets, future = self.values.shape[1] // 2, features.channels("future")
        seen = ops.take(self.values, origins[:, None] + self.offsets)
        window = origins[:, None] + self.window
        covariates = ops.take(self.covariates, window)
        known = covariates[..., :future]
        if features.calendar_channels:
            known = ops.concat([known, ops.take(self.calendar, ops.take(self.clock, window))], 2)
        static = (
            ops.take(self.static, ops.take(self.owner, origins)) if self.static.shape[1] else seen[:, 0, :0]
        )
        past = covariates[:, :lookback, future:]
        return WindowRows(seen[..., :targets], seen[..., targets:], known, past, static)

    def examples(self, origins: Tensor) -> Examples:
        return self.with_levels(origins)[0]

    def with_levels(self, origins: Tensor) -> tuple[Examples, Tensor]:
        """The examples, and the level that each was centred on."""
        targets = self.values.shape[1] // 2
        batch, level = self.layout.batch(self.gather(origins))
        ahead = self.layout.ops.take(self.values, self.ahead(origins))
        observed = self.layout.ops.relu(ahead[..., targets:])
        return Examples(batch, self.layout.center(ahead[..., :targets], level), observed), level

    def ahead(self, origins: Tensor) -> Tensor:
        """[batch, horizon] The rows that are forecast."""
        return origins[:, None] + self.window[self.layout.lookback :]

    def chunks(self, origins: Ints, together: int = 1, copies: int = 1) -> list[Ints]:
        """The origins in runs that are large enough to be quick and small enough to keep memory flat.

        Each run is a multiple of `together`, and leaves room for that many `copies` of itself.
        """
        size = max(16, min(4096, 2**16 // len(self.layout.window)))
        size = max(size // (together * copies), 1) * together
        return [origins[start : start + size] for start in range(0, len(origins), size)]
