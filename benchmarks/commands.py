"""Every command and Python call, on a small table and a large one, beside Darts' import of one model.

python benchmarks/commands.py [PEERS/bin/python]

The tables are simulated: 1 and 1,000 series of 1,000 hours. Every training is 100 steps of the default LSTM.
"""

import json
import sys
import tempfile
from pathlib import Path
from statistics import median

from measure import RUNEXP, measure
from scale import simulate

REPEATS = 3
EXPERIMENT = """
data: {{path: rows.csv, series: sensor, target: flow}}
window: {{horizon: 24, stride: 24}}
split: {{test: 48}}
model: {{name: lstm, hidden: {hidden}}}
training: {{steps: 100}}
backend: torch
"""
# Each call is made twice and the second is timed, as in a notebook.
CALLS = """
import json, sys, timeit, crosscast, pandas
folder = sys.argv[1]
frame = pandas.read_csv(f"{folder}/rows.csv", parse_dates=["time"])
model = crosscast.Forecaster(target="flow", series="sensor", horizon=24, training={"steps": 100})
calls = {
    "`crosscast.run`": lambda: crosscast.run(f"{folder}/run.yaml", frame),
    "`crosscast.load(...).predict`": lambda: crosscast.load(f"{folder}/run").predict(model="lstm"),
    "`Forecaster.fit`": lambda: model.fit(frame),
    "`Forecaster.predict`": model.predict,
}
print(json.dumps({name: timeit.repeat(call, number=1, repeat=2)[1] for name, call in calls.items()}))
"""


def prepare(folder: Path, series: int) -> Path:
    folder.mkdir()
    simulate(folder / "rows.csv", 1000, series)
    (folder / "run.yaml").write_text(EXPERIMENT.format(hidden=64))
    (folder / "search.yaml").write_text(EXPERIMENT.format(hidden="{search: {low: 32, high: 96}}"))
    (folder / "misspelt.yaml").write_text("data: {path: rows.csv, taget: flow}")
    for seed, name in enumerate(("run", "other")):
        measure([RUNEXP, folder / "run.yaml", "--seed", seed, "--out", folder / name])
    return folder


def time_everything(folder: Path) -> dict[str, float]:
    commands = {
        "`runexp --help`": ["--help"],
        "`init`": ["init", folder / "rows.csv", "--out", "new.yaml"],
        "`inspect`": ["inspect", folder / "run.yaml"],
        "A backtest, refit and report": [folder / "run.yaml"],
        "`predict`": ["predict", folder / "run", "--model", "lstm"],
        "`compare`, two runs": ["compare", folder / "run", folder / "other"],
        "`tune`, 6 trials": ["tune", folder / "search.yaml", "--trials", 6],
        "`export`": ["export", folder / "run", "--model", "lstm", "--out", "lstm.onnx"],
    }
    return {
        "A rejected experiment": measure([RUNEXP, folder / "misspelt.yaml"], status=2).seconds,
        **{name: measure([RUNEXP, *command]).seconds for name, command in commands.items()},
        **json.loads(measure([sys.executable, "-c", CALLS, folder]).output.splitlines()[-1]),
    }


def main(peer_python: str = sys.executable) -> None:
    peer = [peer_python, "-c", "from darts.models import BlockRNNModel"]
    with tempfile.TemporaryDirectory() as scratch:
        folders = [prepare(Path(scratch, str(series)), series) for series in (1, 1000)]
        rounds = [(measure(peer).seconds, [*map(time_everything, folders)]) for _ in range(REPEATS)]
    print(f"Importing Darts takes {median(seconds for seconds, _ in rounds):.1f} s.\n")
    print("| | 1 series, s | Of Darts' import | 1,000 series, s | Of Darts' import |\n" + "|---" * 5 + "|")
    for name in rounds[0][1][0]:
        cells = (
            f"{median(ours[size][name] for _, ours in rounds):.2f} | "
            f"{median(ours[size][name] / theirs for theirs, ours in rounds):.0%}"
            for size in range(len(folders))
        )
        print("|", " | ".join([name, *cells]), "|")


if __name__ == "__main__":
    main(*sys.argv[1:])
