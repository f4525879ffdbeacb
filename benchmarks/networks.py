"""A training step of every library network at its default size, on both backends and on all cores.

python benchmarks/networks.py

The series are simulated. The time is that of the whole fit, tracing and compiling included, over its steps.
"""

import tempfile

import numpy as np
import pandas as pd

import crosscast

NETWORKS = "mlp dlinear sparsetsf nbeats nhits tide tcn lstm gru cnn_lstm segrnn patchtst"
# Targets, lookback, horizon and steps.
SIZES = {"small": (1, 24, 1, 1000), "large": (7, 336, 96, 100)}


def step_milliseconds(targets: int, lookback: int, horizon: int, steps: int) -> pd.DataFrame:
    random, hours = np.random.default_rng(0), np.arange(3000)[:, None]
    values = np.sin(2 * np.pi * hours / 24) + random.normal(size=(len(hours), targets))
    frame = pd.DataFrame(values, pd.date_range("2020", periods=len(hours), freq="h")).add_prefix("y")
    experiment = {
        "data": {"target": list(frame)},
        "window": {"lookback": lookback, "horizon": horizon},
        "split": {"test": horizon, "validation": 0},
        "model": NETWORKS.split(),
        "features": {"preset": "plain"},
        "training": {"preset": "plain", "steps": steps},
        "device": "cpu",
        "executor": {"name": "local", "workers": 1},
    }
    times = {}
    for backend in ("torch", "tensorflow"):
        with tempfile.TemporaryDirectory() as out:
            metrics = crosscast.run(experiment | {"backend": backend}, frame, out=out, report=False).metrics
        times[backend] = metrics.set_index("model")["train_seconds"][NETWORKS.split()] / steps * 1e3
    return pd.DataFrame(times)


def main() -> None:
    tables = [step_milliseconds(*size) for size in SIZES.values()]
    headings = [f"{size.title()}: PyTorch, ms | TensorFlow, ms | Ratio" for size in SIZES]
    print("| Network |", " | ".join(headings), "|\n" + "|---" * (1 + 3 * len(SIZES)) + "|")
    for name in NETWORKS.split():
        pairs = (table.loc[name] for table in tables)
        print(f"| `{name}` |", " | ".join(f"{a:.1f} | {b:.1f} | {b / a:.1f}" for a, b in pairs), "|")


if __name__ == "__main__":
    main()
