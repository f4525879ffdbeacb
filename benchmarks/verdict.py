"""How often the verdict's interval excludes zero when two simulated forecasters are equally good.

    python benchmarks/verdict.py

Each forecaster's errors are a Gaussian AR(1) process of its own, scored by MAE one step ahead.
"""

import numpy as np
from scipy.signal import lfilter

from crosscast.report.significance import MOST_BLOCKS, Record, gain

TRIALS, WARM_UP = 4000, 200
MEMORIES = (0, 0.5, 0.8, 0.9)


def false_winners(points: int, memory: float) -> float:
    noise = np.random.default_rng(points).standard_normal((TRIALS, 2, WARM_UP + points))
    blocks, winners = np.arange(points) * min(points, MOST_BLOCKS) // points, 0
    for pair in np.abs(lfilter([1], [1, -memory], noise)[..., WARM_UP:]):
        one, other = (
            Record(each.mean(keepdims=True), np.bincount(blocks, each - each.mean()) / points)
            for each in pair
        )
        result = gain(one, other, points, horizon=1)
        winners += result.low > 0 or result.high < 0
    return winners / TRIALS


if __name__ == "__main__":
    print("| Test points | " + " | ".join(f"ρ = {memory}" for memory in MEMORIES) + " |")
    print("|---" * (1 + len(MEMORIES)) + "|")
    for points in (24, 100, 250, 1000):
        print(
            f"| {points:,} | " + " | ".join(f"{false_winners(points, each):.1%}" for each in MEMORIES) + " |"
        )
