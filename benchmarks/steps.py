"""The time of one training step, against the framework's ordinary way of training the same LSTM.

    python benchmarks/steps.py torch|tensorflow [--device cpu] [--threads 2] [--repeats 3] [WORKLOAD ...]

The peer is a loop over DataLoader and torch.optim.Adam, or Keras's fit, on simulated windows. The two sides
take turns after a warm-up, and the median is shown. Stacked workloads are timed for each member's step.
"""

import argparse
import pkgutil
import statistics
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from crosscast import nn
from crosscast.check.backend_reference import ORIGINS, Wave
from crosscast.train.backend import Backend, Objective, Steps

STEPS = 100


class Workload(NamedTuple):
    lookback: int
    hidden: int
    layers: int
    batch: int
    dropout: float = 0.0
    members: int = 1


WORKLOADS = {
    "traffic": Workload(5, 80, 2, 32, dropout=0.2),
    "pems": Workload(12, 64, 2, 128),
    "sales": Workload(10, 50, 2, 32, members=22),
    "weather": Workload(30, 64, 2, 4),
    "air": Workload(12, 64, 1, 108),
}


class Recurrent(nn.Network):
    def __init__(self, work: Workload) -> None:
        self.body = nn.RecurrentStack(nn.LSTM, 1, work.hidden, work.layers, work.dropout)
        self.head = nn.Linear(work.hidden, 1)

    def __call__(self, context: nn.Context, batch: nn.Batch) -> nn.Tensor:
        return self.head(context, self.body(context, batch.history))[:, None, None]


def ours(backend: Backend, work: Workload) -> Callable[[], object]:
    task = nn.Task(work.lookback, 1)
    engine = backend.engine(lambda: Recurrent(work), task)
    trainer = engine.trainer(Wave(task), Objective())
    for member in range(work.members):
        trainer.start(member, engine.initial_weights(member), member)
    steps = Steps(np.random.default_rng(0).integers(0, ORIGINS, (STEPS, work.batch)), np.full(STEPS, 1e-3))
    return lambda: trainer.run(dict.fromkeys(range(work.members), steps))


def torch_loop(work: Workload, windows: np.ndarray, device: str) -> Callable[[], object]:
    import torch

    lstm = torch.nn.LSTM(1, work.hidden, work.layers, batch_first=True, dropout=work.dropout).to(device)
    head = torch.nn.Linear(work.hidden, 1).to(device)
    optimizer = torch.optim.Adam([*lstm.parameters(), *head.parameters()])
    loader = torch.utils.data.DataLoader(torch.from_numpy(windows), work.batch, shuffle=True)

    def run() -> float:
        for batch in (each.to(device) for each in loader):
            optimizer.zero_grad()
            loss = torch.nn.functional.mse_loss(head(lstm(batch[:, :-1])[0][:, -1]), batch[:, -1])
            loss.backward()
            optimizer.step()
        return loss.item()

    return run


def keras_fit(work: Workload, windows: np.ndarray, device: str) -> Callable[[], object]:
    import keras

    def run() -> object:
        with keras.device(place):
            return model.fit(windows[:, :-1], windows[:, -1], batch_size=work.batch, verbose=0)

    place = "cpu:0" if device == "cpu" else device.replace("cuda", "gpu")
    with keras.device(place):
        model = keras.Sequential()
        for layer in range(1, work.layers + 1):
            model.add(keras.layers.LSTM(work.hidden, return_sequences=layer < work.layers))
            model.add(keras.layers.Dropout(work.dropout))
        model.add(keras.layers.Dense(1))
        model.compile("adam", "mse")
    return run


SIDES = {
    "torch": ("crosscast_torch.backend:TorchBackend", torch_loop),
    "tensorflow": ("crosscast_tensorflow.backend:TensorFlowBackend", keras_fit),
}


def step_milliseconds(run: Callable[[], object]) -> float:
    start = time.perf_counter()
    run()
    return (time.perf_counter() - start) / STEPS * 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("backend", choices=SIDES)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_intermixed_args()
    target, peer = SIDES[options.backend]
    backend = pkgutil.resolve_name(target)(options.device, options.threads)
    print("workload  ours, ms  peer, ms  ratio")
    for name in options.workloads:
        work = WORKLOADS[name]
        windows = np.random.default_rng(0).random((STEPS * work.batch, work.lookback + 1, 1), np.float32)
        runs = ours(backend, work), peer(work, windows, backend.device)
        rounds = [[step_milliseconds(run) for run in runs] for _ in range(options.repeats + 1)]
        mine, theirs = map(statistics.median, zip(*rounds[1:], strict=True))
        mine /= work.members
        print(f"{name:8}  {mine:8.3f}  {theirs:8.3f}  {theirs / mine:5.1f}")


if __name__ == "__main__":
    main()
