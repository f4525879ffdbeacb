"""Networks and helpers that several of these tests share."""

import os
import subprocess
import sys

import numpy as np

from crosscast import nn
from crosscast.check.backend_reference import Wave

TASK = nn.Task(lookback=5, horizon=1)


class Classic(nn.Network):
    """Two LSTM layers, each followed by dropout."""

    def __init__(self, hidden=8):
        self.body = nn.RecurrentStack(nn.LSTM, 1, hidden, layers=2, dropout=0.2)
        self.head = nn.Linear(hidden, 1)

    def __call__(self, context, batch):
        return self.head(context, self.body(context, batch.history))[:, None, None]


def started(backend, network, objective, replicas=(0,), task=TASK):
    trainer = backend.engine(lambda: network, task).trainer(Wave(task), objective)
    for replica in replicas:
        trainer.start(replica, network.initial_weights(replica), replica)
    return trainer


def assert_same_training(first, second, steps, tolerance=2e-5):
    losses = [trainer.run(steps) for trainer in (first, second)]
    for replica in steps:
        np.testing.assert_allclose(losses[0][replica], losses[1][replica], tolerance, tolerance)
        expected = second.weights(replica)
        for name, found in first.weights(replica).items():
            np.testing.assert_allclose(found, expected[name], tolerance, tolerance, err_msg=name)


def train_in_a_new_process(backend, modules):
    """Standard error, and which of those modules were imported. `backend` is "module:class"."""
    script = f"""
import pkgutil, sys
from crosscast.check.backend import CHECKS
CHECKS["replicas_are_independent"](pkgutil.resolve_name({backend!r})("auto", 2))
print(*(name for name in {modules!r} if name in sys.modules))
"""
    quiet = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True, env=quiet
    )
    return done.stderr, done.stdout.split()
