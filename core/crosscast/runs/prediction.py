"""One model's forecast, with its totals and alerts, as the tables that users get."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from crosscast.arrays import Ints
from crosscast.dataset import Dataset
from crosscast.errors import UserError
from crosscast.evaluate.alerts import Alert
from crosscast.forecast.forecast import Forecast
from crosscast.forecast.issued import Issued
from crosscast.store.forecast_table import alerts_table, forecast_table, totals_table


@dataclass(frozen=True, eq=False)
class Prediction:
    labels: Mapping[str, Any]
    """The job's columns."""
    data: Dataset
    ids: Mapping[str, Sequence[str]]
    """The columns that name each series."""
    forecast: Forecast
    totals: Mapping[int, Forecast]
    alerts: Sequence[Alert] = ()
    base: Prediction | None = None
    """For a scenario: the same without it."""

    @property
    def issued(self) -> Issued:
        return Issued.of(self.data, self.forecast)

    def table(self) -> pd.DataFrame:
        """As forecast.csv."""
        table = forecast_table(self.labels, self.data, self.forecast).to_pandas()
        return _beside(table, self.base.table()) if self.base else table

    def totals_table(self) -> pd.DataFrame:
        """As totals.csv."""
        if not self.totals:
            raise UserError("there are no totals within this horizon. Train with them, as in `totals: [4]`.")
        tables = (totals_table(self.labels, self.data, *each).to_pandas() for each in self.totals.items())
        table = pd.concat(tables, ignore_index=True)
        return _beside(table, self.base.totals_table()) if self.base else table

    def alerts_table(self) -> pd.DataFrame:
        return alerts_table(self.data.grid, self.alerts)

    def id_table(self) -> pd.DataFrame:
        return pd.DataFrame(dict(self.ids), pd.Index(self.data.series, name="series"))

    def select(self, series: Ints) -> Prediction:
        kept = np.flatnonzero(np.isin(self.data.series_of(self.forecast.origins), series))
        names = {self.data.series[each] for each in series}
        return replace(
            self,
            forecast=self.forecast.take(kept),
            totals={steps: each.take(kept) for steps, each in self.totals.items()},
            alerts=[each for each in self.alerts if each.series in names],
            base=self.base and self.base.select(series),
        )


def _beside(table: pd.DataFrame, base: pd.DataFrame) -> pd.DataFrame:
    keys = [name for name in ("series", "target", "step", "steps") if name in table]
    table = table.merge(base[[*keys, "forecast"]].rename(columns={"forecast": "base"}), "left", keys)
    return table.assign(change=table["forecast"] - table["base"])
