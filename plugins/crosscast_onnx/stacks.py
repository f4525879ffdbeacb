"""The core's stacks of series over traced values, so that its rules on history write the graph."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from crosscast.forecast import HistoryStack
from crosscast.interface.export import SeriesStack
from crosscast.nn import Tensor


def along(values: Tensor, rows: Tensor) -> Tensor:
    """Of [batch, time, columns], the rows [batch, n] of each series."""
    return values.graph.apply("GatherND", values, rows[..., None], batch_dims=1)


def _positions(x: Tensor) -> Tensor:
    """Along the second axis, shaped to broadcast against `x`."""
    return x.graph.positions(x, 1)[(..., *[None] * (x.ndim - 2))]


def _fill_forward(x: Tensor) -> Tensor:
    """ONNX has no quick running maximum, so known rows are packed and looked up by their running count."""
    graph, known = x.graph, ~np.isnan(x)
    count = np.cumsum(known, axis=1)
    slots, rows = np.maximum(count - 1, 0), np.where(known, _positions(x), 0)
    packed = graph.apply("ScatterElements", np.zeros_like(count), slots, rows, axis=1, reduction="add")
    latest = graph.apply("GatherElements", packed, slots, axis=1)
    return np.where(count > 0, graph.apply("GatherElements", x, latest, axis=1), np.nan)


class TracedSeries(SeriesStack):
    values: Tensor

    @property
    def rows(self) -> Tensor:
        return self.values.graph.positions(self.values, 1)

    def earlier(self, x: Tensor, steps: int) -> Tensor:
        found = x[:, np.maximum(x.graph.positions(x, 1) - steps, 0)].astype(np.float64)
        return np.where(_positions(x) >= steps, found, np.nan)

    def fill_forward(self, x: Tensor, period: int = 1) -> Tensor:
        if period == 1:
            return _fill_forward(x)
        rows = x.graph.positions(x, 1)
        cycles = x[:, np.minimum(rows[::period, None] + np.arange(period), rows[-1:])]
        return _fill_forward(cycles).reshape(0, -1, x.shape[2])[:, rows]  # to ONNX, 0 means "as it is"

    def any(self, condition: Tensor) -> bool:
        return True


@dataclass(frozen=True, eq=False)
class TracedHistory(TracedSeries, HistoryStack):
    """It has one origin in each series."""

    trained: tuple[str, ...]
    """The names of the series that the file knows."""
    series: Tensor
    """[origins] Places in `trained`."""

    def highest(self, x: Tensor) -> Tensor:
        seen = (self.rows <= self.origins)[..., None]
        return np.nanmax(np.where(seen, x, np.nan), 1, keepdims=True)

    def by_series(self, values: dict[str, list[float]], default: list[float]) -> Tensor:
        table = np.array([values.get(name, default) for name in self.trained])
        return self.series.graph.constant(table)[self.series, None]


class UnknownNames:
    """In place of `HistoryStack.names`: which series are in a batch is not known until the file is run."""

    def _refuse(self, *arguments: Any) -> Any:
        raise TypeError("it reads `history.names`, where `history.by_series` could be traced")

    __contains__ = __getitem__ = __iter__ = __len__ = _refuse
