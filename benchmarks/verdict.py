"""How often the verdict's interval excludes zero when two simulated forecasters are equally good.

    python benchmarks/verdict.py

Over time, each forecaster's errors are a Gaussian AR(1) process of its own, scored by MAE one step ahead.
Across series, there is one origin, and the series' sizes are log-normal, so that a few of them dominate.
"""

from collections.abc import Callable, Iterable

import numpy as np
from scipy.signal import lfilter

from crosscast.report.significance import MOST_BLOCKS, Gain, Record, gain

TRIALS, WARM_UP = 4000, 200


def over_time(points: int, memory: float) -> Iterable[Gain]:
    noise = np.random.default_rng(points).standard_normal((TRIALS, 2, WARM_UP + points))
    blocks = np.arange(points) * min(points, MOST_BLOCKS) // points
    for pair in np.abs(lfilter([1], [1, -memory], noise)[..., WARM_UP:]):
        one, other = (
            Record(each.mean(keepdims=True), np.bincount(blocks, each - each.mean()) / points, np.zeros(1))
            for each in pair
        )
        yield gain(one, other, points, horizon=1)


def across_series(series: int, spread: float) -> Iterable[Gain]:
    random = np.random.default_rng(series)
    sizes = random.lognormal(0, spread, (TRIALS, 1, series))
    for pair in sizes * np.abs(random.standard_normal((TRIALS, 2, series))):
        one, other = (
            Record(each.mean(keepdims=True), np.zeros(1), (each.sum() - each) / (series - 1)) for each in pair
        )
        yield gain(one, other, 1, horizon=1)


def show(
    simulate: Callable[[int, float], Iterable[Gain]],
    heading: str,
    counts: tuple[int, ...],
    symbol: str,
    values: tuple[float, ...],
) -> None:
    print(f"| {heading} | " + " | ".join(f"{symbol} = {each}" for each in values) + " |")
    print("|---" * (1 + len(values)) + "|")
    for count in counts:
        shares = (np.mean([one.low > 0 or one.high < 0 for one in simulate(count, each)]) for each in values)
        print(f"| {count:,} | " + " | ".join(f"{share:.1%}" for share in shares) + " |")
    print()


if __name__ == "__main__":
    show(over_time, "Test points", (12, 24, 100, 250, 1000), "ρ", (0, 0.5, 0.8, 0.9))
    show(across_series, "Series", (20, 44, 1000), "σ", (0, 1, 2))
