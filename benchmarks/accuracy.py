"""The default `lstm`, with no tuning key, on public files: its MAE over three seeds, and the baselines'.

CROSSCAST_DATA=FOLDER python benchmarks/accuracy.py [WORKLOAD ...]
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd

from measure import RUNEXP, measure
from recipes import CLASSIC

# Intervals are calibrated on validation rows, of which the other two have too few to judge by.
WITH_INTERVALS = ("traffic", "pems", "weather")


def run(workload: str, *options: str) -> tuple[pd.DataFrame, float]:
    recipe = CLASSIC[workload]
    alone = [] if recipe.series else ["--set", "data.past=[]"]
    with tempfile.TemporaryDirectory() as out:
        arguments = (
            *recipe.arguments,
            *alone,
            "--set",
            "metrics=[mae]",
            "--model",
            "lstm",
            "--backend",
            "torch",
            "--out",
            out,
            *options,
        )
        cost = measure([RUNEXP, *arguments])
        return pd.read_csv(Path(out, "metrics.csv")).set_index("model"), cost.seconds


def main(workloads: list[str]) -> None:
    print(
        "| Workload | Targets | Best baseline | `lstm` | Its seeds | Slowest run, s | 80% interval covers |"
    )
    print("|---" * 7 + "|")
    for workload in workloads:
        tables, seconds = zip(*(run(workload, "--seed", str(seed)) for seed in range(3)), strict=True)
        errors = pd.Series([table.loc["lstm", "mae"] for table in tables])
        covered = ""
        if workload in WITH_INTERVALS:
            table, _ = run(workload, "--set", "quantiles=[0.1, 0.9]", "--set", "training.refit=false")
            covered = f"{table.loc['lstm', 'coverage']:.1f}%"
        first, seeds = tables[0], ", ".join(f"{each:.4g}" for each in errors)
        scores = f"{first['mae'].drop('lstm').min():.4g} | {errors.mean():.4g} | {seeds}"
        print(
            f"| {workload} | {first['n'].max():,} | {scores} | {max(seconds):.0f} | {covered} |", flush=True
        )


if __name__ == "__main__":
    main(sys.argv[1:] or list(CLASSIC))
