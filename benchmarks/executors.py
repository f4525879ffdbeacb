"""What an executor adds to a job, and whether the driver's memory stays flat over many per-series models.

    python benchmarks/executors.py overhead
    python benchmarks/executors.py models --series 2000 --executor ray

`overhead` times jobs that do nothing. `models` trains a tiny LSTM for each of many simulated weekly series.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil

from crosscast.execute.executor import Call, Executor, Finished, Send
from crosscast.experiment.loading import load_experiment
from crosscast.plugins import Plugins
from crosscast.runs.driver import run_experiment

JOBS, REPEATS, WEEKS = 500, 5, 100
SHARED = np.zeros(10_000_000)


def nothing(data: Any, argument: Any, send: Send) -> None:
    """What is left is the cost of getting a job to a worker and its result back."""


def seconds_for(executor: Executor, jobs: int) -> float:
    started = time.perf_counter()
    for number in range(jobs):
        executor.submit(Call(str(number), nothing, SHARED, None))
    finished = sum(isinstance(event, Finished) for event in executor.events())
    assert finished == jobs
    return time.perf_counter() - started


def overhead() -> None:
    print(f"{JOBS} empty jobs that share {SHARED.nbytes / 1e6:.0f} MB of data; median of {REPEATS}\n")
    print("| Executor | Workers | Start-up, s | Driver time a job, ms | Worker time a job, ms |")
    print("|---|---|---|---|---|")
    for name in ("local", "ray"):
        started = time.perf_counter()
        with Plugins()["executor"].get(name)() as executor:
            seconds_for(executor, executor.slots)
            start_up = time.perf_counter() - started
            seconds_for(executor, JOBS)  # by now every worker is up and has the data
            before = time.process_time()
            wall = statistics.median(seconds_for(executor, JOBS) for _ in range(REPEATS)) / JOBS
            driver = (time.process_time() - before) / (REPEATS * JOBS)
            costs = f"{driver * 1e3:.2f} | {wall * executor.slots * 1e3:.2f}"
            print(f"| {name} | {executor.slots} | {start_up:.1f} | {costs} |")


def simulated_sales(series: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    season = 1 + 0.3 * np.sin(2 * np.pi * (np.arange(WEEKS) / 52 + random.random((series, 1))))
    return pd.DataFrame(
        {
            "product": np.repeat(np.arange(series), WEEKS),
            "week": np.tile(pd.date_range("2022-01-03", periods=WEEKS, freq="W-MON"), series),
            "sales": random.poisson(random.uniform(20, 200, (series, 1)) * season).ravel(),
        }
    )


def models(series: int, executor: str) -> None:
    training = {"preset": "plain", "epochs": 2, "scope": "per_series", "strategy": "recursive"}
    experiment = {
        "data": {"time": "week", "series": "product", "target": "sales"},
        "window": {"lookback": 10, "horizon": 10},
        "split": {"test": 10},
        "model": {"name": "lstm", "hidden": 16, "features": {"preset": "plain"}, "training": training},
        "executor": executor,
    }
    driver, megabytes, times = psutil.Process(), {}, {}

    def watch(title: str, job_done: float, run_done: float) -> None:
        quarter = int(run_done * 4)
        megabytes[quarter] = max(megabytes.get(quarter, 0), driver.memory_info().rss / 1e6)
        times.setdefault(quarter, time.perf_counter())

    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        run = run_experiment(
            load_experiment(experiment), Plugins(), simulated_sales(series), Path(folder), watcher=watch
        )
        seconds = time.perf_counter() - started
        assert run.forecast.query("model == 'lstm'")["series"].nunique() == series
        training_seconds = run.metrics.query("model == 'lstm'")["train_seconds"].sum()
        size = sum(each.stat().st_size for each in Path(folder).rglob("*") if each.is_file())
    quarters = " / ".join(f"{megabytes[quarter]:.0f}" for quarter in range(4) if quarter in megabytes)
    print(f"{series:,} models on {executor}, {WEEKS} weeks each")
    print(f"Whole run: {seconds:.1f} s, of which {times[4] - times[0]:.1f} s from first progress to last job")
    print(f"Training, summed over workers: {training_seconds / series * 1e3:.1f} ms a model")
    print(f"Driver's resident memory, most in each quarter of the jobs: {quarters} MB")
    print(f"Driver's resident memory after scoring and reporting: {driver.memory_info().rss / 1e6:.0f} MB")
    print(f"Run folder: {size / 1e6:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["overhead", "models"])
    parser.add_argument("--series", type=int, default=2000)
    parser.add_argument("--executor", default="ray")
    arguments = parser.parse_args()
    if arguments.what == "overhead":
        overhead()
    else:
        models(arguments.series, arguments.executor)
