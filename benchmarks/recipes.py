"""The five classic recipes, for Crosscast and for the peers, and the public files that they run on."""

import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Recipe:
    experiment: str
    files: tuple[str, ...]
    target: str
    held_out: int
    lookback: int
    hidden: int
    layers: int
    batch: int
    steps: int
    """For each series."""
    windows: int
    """Trained on in all, over every epoch and series."""
    epochs: int = 1
    rate: float = 1e-3
    beta: float = 0.9
    dropout: float = 0.0
    series: str | None = None
    """A column of series, each of which gets a model that forecasts the whole test part recursively."""
    title_rows: int = 0
    mixes_steps: bool = False

    @property
    def paths(self) -> list[Path]:
        return [Path(os.environ["CROSSCAST_DATA"], name) for name in self.files]

    @property
    def data_options(self) -> list[object]:
        return [part for path in self.paths for part in ("--data", path.resolve())]

    @property
    def multiply_adds(self) -> int:
        """Of the LSTM layers' matrix products, for one window, forward and backward."""
        inputs = 1 + self.hidden * (2 * self.layers - 1)
        return 3 * self.lookback * 4 * self.hidden * inputs


RECIPES = {
    "traffic": Recipe(
        "traffic", ("webtris_tmu_A3_5509-2_2018-01.csv",), "Total Carriageway Flow", held_out=672,
        lookback=5, hidden=80, layers=2, batch=32, steps=360,
        windows=2_299 * 5, epochs=5, dropout=0.2, title_rows=3,
    ),
    "pems": Recipe(
        "pems", ("pems_train.csv", "pems_test.csv"), "Lane 1 Flow (Veh/5 Minutes)", held_out=4320,
        lookback=12, hidden=64, layers=2, batch=128, steps=6100,
        windows=7_764 * 100, epochs=100, rate=1e-4,
    ),
    "sales": Recipe(
        "sales", ("weekly_sales_44sku.csv",), "weekly_sales", held_out=10,
        lookback=10, hidden=50, layers=2, batch=32, steps=150,
        windows=80 * 50 * 44, epochs=50, series="sku",
    ),
    "weather": Recipe(
        "weather", ("LSTM-Multivariate_pollution.csv",), "temp", held_out=8760,
        lookback=30, hidden=64, layers=2, batch=4, steps=1000,
        windows=4_000, rate=1e-4, beta=0.5, mixes_steps=True,
    ),
    "air": Recipe(
        "airline", ("AirPassengers.csv",), "#Passengers", held_out=24,
        lookback=12, hidden=64, layers=1, batch=108, steps=1200,
        windows=108 * 1_200, epochs=1200,
    ),
}  # fmt: skip
