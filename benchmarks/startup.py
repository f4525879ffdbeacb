"""Short commands, whole process, as a ratio to the time that Darts takes to import one model.

python benchmarks/startup.py [PEERS/bin/python]
"""

import sys
import tempfile
from pathlib import Path
from statistics import median

from measure import RUNEXP, measure

EXPERIMENTS = Path(__file__).resolve().parents[1] / "experiments"
REPEATS = 5


def main(peer_python: str = sys.executable) -> None:
    with tempfile.TemporaryDirectory() as folder:
        run, misspelt = Path(folder, "run"), Path(folder, "misspelt.yaml")
        misspelt.write_text("data: {path: a.csv, taget: y}")
        measure([RUNEXP, EXPERIMENTS / "airline.yaml", "--model", "lstm", "--out", run])
        commands = {
            "Importing Darts": ([peer_python, "-c", "from darts.models import BlockRNNModel"], 0),
            "`runexp --help`": ([RUNEXP, "--help"], 0),
            "A rejected experiment": ([RUNEXP, misspelt], 2),
            "`init`": ([RUNEXP, "init", EXPERIMENTS / "data/airline.csv", "--out", "new.yaml"], 0),
            "`inspect`": ([RUNEXP, "inspect", EXPERIMENTS / "traffic.yaml"], 0),
            "`predict`, one series": ([RUNEXP, "predict", run], 0),
        }
        rounds = [
            {name: measure(*command).seconds for name, command in commands.items()} for _ in range(REPEATS)
        ]
    print("| Command | Seconds | Of Darts' import |\n|---|---|---|")
    for name in commands:
        ratio = median(each[name] / each["Importing Darts"] for each in rounds)
        print(f"| {name} | {median(each[name] for each in rounds):.2f} | {ratio:.0%} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
