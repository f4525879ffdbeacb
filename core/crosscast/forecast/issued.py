"""Forecasts that were issued, kept by series and time so that they can be scored as the data grows."""

from dataclasses import dataclass, replace

import numpy as np

from crosscast.arrays import Flags, Ints
from crosscast.dataset import Dataset
from crosscast.forecast.forecast import Forecast


@dataclass(frozen=True, eq=False)
class Issued:
    """One model's, oldest first."""

    names: tuple[str, ...]
    series: Ints
    """[origins] Places in `names`."""
    forecast: Forecast
    """Its origins are steps, not rows."""

    @classmethod
    def of(cls, data: Dataset, forecast: Forecast) -> Issued:
        steps = data.steps[forecast.origins].astype(np.int64)
        return cls(
            data.series, data.series_of(forecast.origins), replace(forecast, origins=steps, samples=None)
        )

    def take(self, chosen: Flags) -> Issued:
        return Issued(self.names, self.series[chosen], self.forecast.take(np.flatnonzero(chosen)))

    def then(self, later: Issued) -> Issued:
        """A later forecast from the same origin takes the earlier one's place."""
        numbers = {name: number for number, name in enumerate(dict.fromkeys(self.names + later.names))}
        series = np.array([numbers[name] for name in later.names])[later.series]
        keys = self.forecast.origins * len(numbers) + self.series
        kept = self.take(~np.isin(keys, later.forecast.origins * len(numbers) + series))
        joined = Forecast.joined([kept.forecast, later.forecast])
        return Issued(tuple(numbers), np.concatenate([kept.series, series]), joined)

    def rows(self, data: Dataset) -> Ints:
        """[origins] The row of each in this data; -1 where that does not hold its whole horizon."""
        series = data.places(self.names)[self.series]
        rows = data.find(series, self.forecast.origins)
        return np.where(rows + self.forecast.horizon < data.stops[series], rows, -1)

    def within(self, data: Dataset) -> Forecast:
        """Those that the data holds, with its rows for their origins."""
        rows = self.rows(data)
        order = np.argsort(rows)[np.count_nonzero(rows < 0) :]
        return replace(self.forecast.take(order), origins=rows[order])
