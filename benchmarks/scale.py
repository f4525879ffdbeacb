"""Ten million simulated rows in 1,000 series against one million: read, windowed, trained and scored.

python benchmarks/scale.py [torch|tensorflow]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from measure import RUNEXP, measure

SERIES = 1_000
EXPERIMENT = """
data: {path: rows.csv, series: sensor, target: flow}
window: {lookback: 336, horizon: 24, stride: 24}
split: {test: 48}
model: {name: lstm, hidden: 32}
training: {steps: 300, batch_size: 32, refit: false}
"""


def simulate(file: Path, steps: int, series: int = SERIES) -> None:
    random = np.random.default_rng(0)
    daily = 1.5 + np.sin(np.arange(steps) * 2 * np.pi / 24)
    columns = {
        "sensor": pa.array([f"s{each}" for each in range(series)]).take(np.repeat(np.arange(series), steps)),
        "time": np.tile(pd.date_range("2020", periods=steps, freq="h").to_numpy("datetime64[s]"), series),
        "flow": random.poisson(random.uniform(20, 200, (series, 1)) * daily).ravel(),
    }
    pyarrow.csv.write_csv(pa.table(columns), file)


def main(backend: str = "torch") -> None:
    seconds = []
    for steps in (1_000, 10_000):
        with tempfile.TemporaryDirectory() as folder:
            simulate(Path(folder, "rows.csv"), steps)
            Path(folder, "scale.yaml").write_text(EXPERIMENT)
            cost = measure([RUNEXP, Path(folder, "scale.yaml"), "--backend", backend])
        seconds.append(cost.seconds)
        print(
            f"{SERIES * steps:,} rows: {cost.seconds:.1f} s; largest process {cost.largest_process:,.0f} MB"
        )
    print(f"Ten times the rows took {seconds[1] / seconds[0]:.1f} times as long.")


if __name__ == "__main__":
    main(*sys.argv[1:])
