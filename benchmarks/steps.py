"""The time of one training step, against the framework's ordinary way of training the same LSTM.

    python benchmarks/steps.py torch|lightning|keras [--device cuda] [WORKLOAD ...]

The peer is a loop over DataLoader and torch.optim.Adam, Lightning's Trainer, or Keras's fit, on simulated
windows. The two sides take turns after a warm-up, and the median is shown. On sales we train 100 models at
once, and the time is for each one's step.
"""

import argparse
import logging
import pkgutil
import statistics
import time
import timeit
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from crosscast import nn
from crosscast.check.backend_reference import ORIGINS, Wave
from crosscast.train.backend import Backend, Objective, Steps

STEPS = 100

Timed = Callable[[], float]
"""Takes the steps, and returns their seconds."""


class Workload(NamedTuple):
    lookback: int
    hidden: int
    layers: int
    batch: int
    dropout: float = 0.0
    replicas: int = 1


WORKLOADS = {
    "traffic": Workload(5, 80, 2, 32, dropout=0.2),
    "pems": Workload(12, 64, 2, 128),
    "sales": Workload(10, 50, 2, 32, replicas=100),
    "weather": Workload(30, 64, 2, 4),
    "air": Workload(12, 64, 1, 108),
}


class Recurrent(nn.Network):
    def __init__(self, work: Workload) -> None:
        self.body = nn.RecurrentStack(nn.LSTM, 1, work.hidden, work.layers, work.dropout)
        self.head = nn.Linear(work.hidden, 1)

    def __call__(self, context: nn.Context, batch: nn.Batch) -> nn.Tensor:
        return self.head(context, self.body(context, batch.history))[:, None, None]


def timed(run: Callable[[], object]) -> Timed:
    return lambda: timeit.timeit(run, number=1)


def ours(backend: Backend, work: Workload) -> Timed:
    task = nn.Task(work.lookback, 1)
    engine = backend.engine(lambda: Recurrent(work), task)
    trainer = engine.trainer(Wave(task), Objective())
    for replica in range(work.replicas):
        trainer.start(replica, engine.initial_weights(replica), replica)
    steps = Steps(np.random.default_rng(0).integers(0, ORIGINS, (STEPS, work.batch)), np.full(STEPS, 1e-3))
    return timed(lambda: trainer.run(dict.fromkeys(range(work.replicas), steps)))


def torch_parts(work: Workload, windows: np.ndarray) -> tuple[Any, Callable[[Any], Any], Any]:
    """A module, its loss on a batch, and the batches."""
    import torch

    lstm = torch.nn.LSTM(1, work.hidden, work.layers, batch_first=True, dropout=work.dropout)
    head = torch.nn.Linear(work.hidden, 1)
    return (
        torch.nn.ModuleList([lstm, head]),
        lambda batch: torch.nn.functional.mse_loss(head(lstm(batch[:, :-1])[0][:, -1]), batch[:, -1]),
        torch.utils.data.DataLoader(torch.from_numpy(windows), work.batch, shuffle=True),
    )


def torch_loop(work: Workload, windows: np.ndarray, device: str) -> Timed:
    import torch

    module, loss_of, loader = torch_parts(work, windows)
    optimizer = torch.optim.Adam(module.to(device).parameters())

    def run() -> float:
        for batch in loader:
            optimizer.zero_grad()
            loss = loss_of(batch.to(device))
            loss.backward()
            optimizer.step()
        return loss.item()  # waits for a GPU

    return timed(run)


def lightning_fit(work: Workload, windows: np.ndarray, device: str) -> Timed:
    import lightning
    import torch

    module, loss_of, loader = torch_parts(work, windows)

    class Model(lightning.LightningModule):
        def __init__(self) -> None:
            super().__init__()
            self.module = module

        def configure_optimizers(self) -> Any:
            return torch.optim.Adam(self.parameters())

        def on_train_epoch_start(self) -> None:  # so that setting up a Trainer is not counted
            self.began = time.perf_counter()

        def training_step(self, batch: Any) -> Any:
            self.loss = loss_of(batch)
            return self.loss

        def on_train_epoch_end(self) -> None:
            self.loss.item()
            self.seconds = time.perf_counter() - self.began

    def run() -> float:
        model, (kind, _, index) = Model(), device.partition(":")
        devices = [int(index)] if index else 1
        lightning.Trainer(accelerator=kind, devices=devices, max_epochs=1, barebones=True).fit(model, loader)
        return model.seconds

    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    return run


def keras_fit(work: Workload, windows: np.ndarray, device: str) -> Timed:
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
    return timed(run)


SIDES = {
    "torch": ("crosscast_torch.backend:TorchBackend", torch_loop),
    "lightning": ("crosscast_torch.backend:TorchBackend", lightning_fit),
    "keras": ("crosscast_tensorflow.backend:TensorFlowBackend", keras_fit),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("peer", choices=SIDES)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_intermixed_args()
    target, peer = SIDES[options.peer]
    backend = pkgutil.resolve_name(target)(options.device, options.threads)
    print("workload  ours, ms  peer, ms  ratio")
    for name in options.workloads:
        work = WORKLOADS[name]
        windows = np.random.default_rng(0).random((STEPS * work.batch, work.lookback + 1, 1), np.float32)
        runs = ours(backend, work), peer(work, windows, backend.device)
        rounds = [[run() / STEPS * 1e3 for run in runs] for _ in range(options.repeats + 1)]
        mine, theirs = map(statistics.median, zip(*rounds[1:], strict=True))
        mine /= work.replicas
        print(f"{name:8}  {mine:8.3f}  {theirs:8.3f}  {theirs / mine:5.1f}")


if __name__ == "__main__":
    main()
