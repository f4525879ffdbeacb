"""What report.html costs: its size, and the time to write it in a fresh process.

    CROSSCAST_DATA=... python benchmarks/report.py [RUN...]

Without run folders it makes three: traffic, ETTh1 and 1,000 simulated series. Training is cut short, since
the report's work depends on the forecasts and not on how good they are.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import crosscast

EXPERIMENTS = Path(__file__).parents[1] / "experiments"
REPEATS = 3
# What a run has imported anyway comes before the clock starts; the report's own imports count.
TIMED = """
import sys, time, crosscast, crosscast.store.tables
run = crosscast.load(sys.argv[1])
wall, cpu = time.perf_counter(), time.process_time()
from crosscast.report import write_report
write_report(run)
print(time.perf_counter() - wall, time.process_time() - cpu)
"""


def simulated_demand(series: int = 1000, days: int = 730) -> pd.DataFrame:
    random, dates = np.random.default_rng(0), pd.date_range("2023-01-01", periods=days)
    rates = random.lognormal(3, 1, series) * (1 + 0.3 * np.sin(dates.day_of_week.to_numpy()))[:, None]
    return pd.DataFrame(random.poisson(rates)).add_prefix("item ").assign(date=dates)


def make_runs(scratch: Path) -> Iterator[Path]:
    data, short = Path(os.environ["CROSSCAST_DATA"]), {"steps": 50, "refit": False}
    traffic = data / "webtris_tmu_A3_5509-2_2018-01.csv"
    yield crosscast.run(EXPERIMENTS / "traffic.yaml", traffic, out=scratch / "traffic").folder
    settings = {"model": {"name": "dlinear", "lookback": 336, "training": short}}
    yield crosscast.run(
        EXPERIMENTS / "etth1.yaml", data / "ETTh1.csv", out=scratch / "etth1", settings=settings
    ).folder
    experiment = {
        "data": {"target": "all", "wide": True, "time": "date"},
        "window": {"horizon": 7},
        "model": ["dlinear", "mlp"],
        "training": short,
        "quantiles": [0.1, 0.9],
    }
    yield crosscast.run(experiment, simulated_demand(), out=scratch / "1000 series").folder


def main() -> None:
    print(f"The fastest of {REPEATS}.\n\n| Run | Jobs | Predictions a job | MB | Seconds | CPU seconds |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for folder in [Path(each) for each in sys.argv[1:]] or make_runs(Path(scratch)):
            outputs = [subprocess.check_output([sys.executable, "-c", TIMED, folder]) for _ in range(REPEATS)]
            wall, cpu = np.min([[float(each) for each in output.split()] for output in outputs], axis=0)
            metrics, size = crosscast.load(folder).metrics, (folder / "report.html").stat().st_size / 1e6
            counts = f"{len(metrics)} | {metrics['n'].max():,}"
            print(f"| {folder.name} | {counts} | {size:.1f} | {wall:.2f} | {cpu:.2f} |")


if __name__ == "__main__":
    main()
