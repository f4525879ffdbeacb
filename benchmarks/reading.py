"""Reading a CSV file, against `pandas.read_csv` with date parsing, on simulated series.

    python benchmarks/reading.py [--rows 1000000 10000000] [--series 1000] [--form continental] [--repeats 3]

Each reading is a process of its own, timed after its imports; the best of the repeats is shown.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from itertools import repeat
from pathlib import Path

import numpy as np
import pandas as pd

MOST_RATIO = 2.0
ISO = "%Y-%m-%d %H:%M:%S"
FORMS = {
    "clean": {"date_format": ISO},
    "day-first": {"date_format": "%d/%m/%Y %H:%M"},
    "continental": {"date_format": "%d.%m.%Y %H:%M", "sep": ";", "decimal": ",", "encoding": "cp1252"},
    "unicode-text": {"date_format": ISO, "sep": "\t", "encoding": "utf-16"},
}
"""How each is saved, in pandas' words. pandas is told; Crosscast has to find out."""


def write_file(path: Path, rows: int, series: int, form: str) -> None:
    steps, saved = rows // series, {"sep": ",", "decimal": ".", "encoding": "utf-8"} | FORMS[form]
    stamps = pd.date_range("2020-01-01", periods=steps, freq="15min").strftime(saved["date_format"])
    random, line = np.random.default_rng(0), saved["sep"].join(["{}", "{}", "{}\n"]).format
    with path.open("w", encoding=saved["encoding"]) as file:
        file.write(line("time", "sensor", "flow"))
        for number in range(series):
            flows = [str(flow).replace(".", saved["decimal"]) for flow in random.gamma(4, 50, steps).round(2)]
            file.writelines(map(line, stamps, repeat(f"s{number}"), flows))


def read_once(tool: str, path: str, form: str) -> dict[str, float]:
    from crosscast.experiment.schema import DataSettings
    from crosscast.plugins import Plugins
    from crosscast.read import read_dataset

    settings, plugins = DataSettings(path=[path], target=["flow"], series=["sensor"]), Plugins()
    wall, cpu = time.perf_counter(), time.process_time()
    if tool == "pandas":
        total = pd.read_csv(path, parse_dates=["time"], **FORMS[form])["flow"].sum()
    else:
        total = read_dataset(settings, plugins).dataset.values.sum()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return {
        "wall": time.perf_counter() - wall,
        "cpu": time.process_time() - cpu,
        "peak": peak,
        "total": total,
    }


def measure(tool: str, path: Path, form: str, repeats: int) -> dict[str, float]:
    command = [sys.executable, __file__, "--once", tool, str(path), form]
    runs = [json.loads(subprocess.check_output(command)) for _ in range(repeats)]
    return {key: min(run[key] for run in runs) for key in runs[0]}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--series", type=int, default=1_000)
    parser.add_argument("--form", choices=FORMS, default="clean")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--once", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.once:
        print(json.dumps(read_once(*options.once)))
        return 0
    print("| Rows | Crosscast, s | pandas, s | Ratio | Ratio of CPU time | Crosscast, MB | pandas, MB |")
    print("|---|---|---|---|---|---|---|")
    ratios = []
    for rows in options.rows:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "flows.csv"
            write_file(path, rows, options.series, options.form)
            ours, theirs = (
                measure(tool, path, options.form, options.repeats) for tool in ("crosscast", "pandas")
            )
        np.testing.assert_allclose(ours["total"], theirs["total"])
        ratios.append(ours["wall"] / theirs["wall"])
        print(
            f"| {rows:,} | {ours['wall']:.2f} | {theirs['wall']:.2f} | {ratios[-1]:.2f} "
            f"| {ours['cpu'] / theirs['cpu']:.2f} | {ours['peak']:,.0f} | {theirs['peak']:,.0f} |"
        )
    return int(max(ratios) > MOST_RATIO)


if __name__ == "__main__":
    sys.exit(main())
