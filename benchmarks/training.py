"""Crosscast and its peers in turn on the classic recipes: whole process, same network, batches and steps.

CROSSCAST_DATA=FOLDER python benchmarks/training.py --peer-python PEERS/bin/python [WORKLOAD ...]

The peers' environment needs darts[torch], neuralforecast and tensorflow.
"""

import argparse
import sys
import timeit
from pathlib import Path
from statistics import median

import numpy as np

from measure import RUNEXP, Cost, measure
from recipes import RECIPES, Recipe

HERE = Path(__file__).resolve().parent
PEERS = {"darts": "torch", "neuralforecast": "torch", "torch": "torch", "keras": "tensorflow"}


def crosscast(recipe: Recipe, backend: str) -> list[object]:
    same_steps = ["--model", "classic", "--set", "split.validation=0", "--device", "cpu"]
    return [
        RUNEXP,
        HERE.parent / "experiments" / f"{recipe.experiment}.yaml",
        *recipe.data_options,
        *same_steps,
        "--backend",
        backend,
    ]


def matrix_rate() -> float:
    """Float32 multiply-adds a second in a large matrix product."""
    matrix = np.ones((2048, 2048), np.float32)
    return 2048**3 / min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=5))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workloads", nargs="*", default=list(RECIPES))
    parser.add_argument("--peers", nargs="+", choices=list(PEERS), default=list(PEERS))
    parser.add_argument("--peer-python", default=sys.executable)
    parser.add_argument(
        "--peer-script", type=Path, default=HERE / "peers.py", help="called with TOOL WORKLOAD"
    )
    parser.add_argument("--repeats", type=int, default=3)
    arguments, rate = parser.parse_args(), matrix_rate()
    print(f"Matrix products run at {2 * rate / 1e9:.0f} GFLOP/s.\n")
    print("| Workload | Peer | Its time, s | Ours, s | Ratio | Its memory, MB | Ours, MB | Share of rate |")
    print("|---" * 8 + "|")
    for workload in arguments.workloads:
        recipe = RECIPES[workload]
        commands = {f"our {PEERS[peer]}": crosscast(recipe, PEERS[peer]) for peer in arguments.peers}
        commands |= {
            peer: [arguments.peer_python, arguments.peer_script.resolve(), peer, workload]
            for peer in arguments.peers
        }
        costs: dict[str, list[Cost]] = {name: [] for name in commands}
        for _ in range(arguments.repeats):
            for name, command in commands.items():
                costs[name].append(measure(command))
        work = recipe.multiply_adds * recipe.windows
        for peer in arguments.peers:
            theirs, ours = costs[peer], costs[f"our {PEERS[peer]}"]
            times = [median(each.seconds for each in runs) for runs in (theirs, ours)]
            ratio = median(their.seconds / our.seconds for their, our in zip(theirs, ours, strict=True))
            memory = [f"{max(each.megabytes for each in runs):,.0f}" for runs in (theirs, ours)]
            cells = (
                workload,
                peer,
                *(f"{each:.1f}" for each in times),
                f"{ratio:.2f}",
                *memory,
                f"{work / times[1] / rate:.0%}",
            )
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
