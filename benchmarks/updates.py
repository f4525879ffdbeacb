"""`runexp update` with one new row for each of 207 detectors, beside `runexp predict` on the same row.

python benchmarks/updates.py [MODEL]

CROSSCAST_DATA must hold los_speed.csv, a week of speeds. A longer history repeats it, with noise.
"""

import os
import sys
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd

from measure import RUNEXP, measure

UPDATES = 7
EXPERIMENT = """
data: {path: history.csv, time: time, target: all, wide: true}
window: {horizon: 12, stride: 12}
quantiles: [0.1, 0.9]
"""


def prepare(folder: Path, weeks: int, model: str) -> Path:
    folder.mkdir()
    table = pd.concat([pd.read_csv(Path(os.environ["CROSSCAST_DATA"], "los_speed.csv"))] * weeks)
    table = (table + np.random.default_rng(0).normal(0, 2, table.shape) * (weeks > 1)).round(2)
    table.insert(0, "time", pd.date_range(end="2012-03-07 23:55", periods=len(table), freq="5min"))
    table[:-UPDATES].to_csv(folder / "history.csv", index=False)
    for index in range(UPDATES):
        table.iloc[[index - UPDATES]].to_csv(folder / f"{index}.csv", index=False)
    (folder / "run.yaml").write_text(EXPERIMENT)
    measure([RUNEXP, folder / "run.yaml", "--model", model, "--out", folder / "run"])
    return folder


def main(model: str = "auto") -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folders = {weeks: prepare(Path(scratch, str(weeks)), weeks, model) for weeks in (1, 10)}
        seconds = {(weeks, command): [] for weeks in folders for command in ("predict", "update")}
        for index in range(UPDATES):
            for (weeks, command), own in seconds.items():
                folder = folders[weeks]
                own.append(
                    measure([RUNEXP, command, folder / "run", "--data", folder / f"{index}.csv"]).seconds
                )
    print("| History, weeks | `update`, s | Beside one week | `predict`, s |\n" + "|---" * 4 + "|")
    for weeks in folders:
        update, predict = (median(seconds[weeks, command]) for command in ("update", "predict"))
        print(f"| {weeks} | {update:.2f} | {update / median(seconds[1, 'update']):.2f} | {predict:.2f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
