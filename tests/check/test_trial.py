"""An author's mistakes are refused before training, in the author's terms."""

import math
import re
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from check import broken
from crosscast import UserError, nn
from crosscast.check.backend_cases import CASES
from crosscast.nn.numpy_ops import NumpyOps
from crosscast.plugins import Plugins
from crosscast.plugins.local import load_plugins
from crosscast.train.trial.ops import ShapeOps
from crosscast.train.trial.running import try_network
from crosscast.train.trial.tensor import PortableTensor

TASK = nn.Task(lookback=12, horizon=4, targets=2, outputs=3)
SOURCE = """\
import numpy as np
from crosscast import nn

class Mine(nn.Network):
    def __init__(self, task):
        self.head = nn.TimeLinear(task.lookback, task.horizon, task.outputs)
        self.wide = nn.Linear(5, 3)
        self.gru = nn.GRU(task.targets, 3)
        self.norm = nn.LayerNorm(1)
        self.weight = nn.Parameter((2, 2))

    def __call__(self, context, batch):
        ops, x = context.ops, batch.history
        y = self.head(context, x)
        {}
        return y
"""
CALL, STATEMENT = 12, 15


@pytest.fixture
def written(here):
    def write(statement):
        (here / "mine.py").write_text(SOURCE.format(statement))
        return here / "mine.py"

    return write


def tried(path):
    try_network(load_plugins([path])["model"].get("mine")(TASK), TASK)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("ops.cumsum(x, 1)", "there is no `ops.cumsum`. Write it as `x @ ops.constant("),
        ("ops.where(x, x, x)", "`ops.blend(otherwise, chosen, mask)`. docs/nn-reference.md"),
        ("ops.sofmax(x)", "The nearest is `ops.softmax`."),
        ("ops.fft(x)", "there is no `ops.fft`. docs/nn-reference.md"),
        ("ops.host(x)", "not for networks"),
        ("x.unsqueeze(1)", "`.unsqueeze` is not on every backend's tensors. Write it as `x[:, None]`."),
        ("x.mean(1)", "Use `ops.mean(x, ...)`."),
        ("ops.reshape(x, (x.shape[0], -1))", "Write that axis as -1"),
        ("x / x.shape[0]", "Write that axis as -1"),
        ("np.zeros((x.shape[0], 3))", "Write that axis as -1"),
        ("ops.reshape(x, (-1, 2)).shape[0] // 12", "Write that axis as -1"),
        ("len(x)", "Write that axis as -1"),
        ("ops.reshape(x, (-1, 7))", "cannot make [batch, 12, 2] into [-1, 7]."),
        ("ops.reshape(x, (32, 24))", "Write the batch axis as -1."),
        ("ops.transpose(x, (2, 1))", "every axis of [batch, 12, 2] once"),
        ("ops.concat([x, x[:, 1:]], 2)", "[batch, 12, 2] and [batch, 11, 2] are joined on axis 2"),
        ("ops.mean(x, 3)", "axis 3, which [batch, 12, 2] does not have"),
        ("ops.split(x, (1, 2))", "takes [..., sum(sizes)=3]"),
        ("x + y", "[batch, 12, 2] and [batch, 4, 2, 3] cannot be broadcast"),
        ("x @ x", "but was given [batch, 12, 2] and [batch, 12, 2]"),
        ("x[:, ::-1]", "a positive step"),
        ("x[:, 12]", "does not fit [batch, 12, 2]"),
        ("x[:, 0] = 0", "does not support item assignment. A tensor takes"),
        ("x > 0", "`context.ops` does the rest"),
        ("y = y if ops.sum(x) else -y", "cannot branch"),
        ("np.exp(x)", "`context.ops` does the rest"),
        ("np.cumsum(x)", "NumPy cannot compute"),
        ("np.ones(2) * x", "through `ops.constant`"),
        ("x @ self.weight", "`context[parameter]` is the tensor"),
        ("self.wide(context, x)", "the layer `wide` takes [..., inputs=5], but was given [batch, 12, 2]."),
        (
            "self.head(context, x[:, 2:])",
            "`head.linear` takes [..., inputs=12], but was given [batch, 2, 10]",
        ),
        ("self.norm(context, x)", "`norm` takes [..., size=1]"),
        ("self.gru(context, x[:, 0])", "`gru` takes [batch, time, inputs=2], but was given [batch, 2]"),
        ("self.gru(context, x, x)", "takes a state of [batch, 3]"),
        ("self.wide(context, (x, x))", "not a tuple"),
        ("self.wide(x)", "a layer takes the context first"),
        ("self.wide(ops, x)", "a layer takes the context first"),
        ("self.gru(x, x)", "a layer takes the context first"),
        ("self.gru(ops, x)", "a layer takes the context first"),
        ("nn.flatten(context, x)", "the operations are in `context.ops`"),
        ("nn.Linear(2, 2)(context, x)", "must be made in the constructor"),
        ("batch.histroy", 'Did you mean "history"?'),
        ("context.training and ops.dropout(x)", "there is no `ops.dropout`"),
        ("{}['key']", "KeyError: 'key'."),
    ],
)
def test_a_mistake_is_explained_at_its_line(written, statement, message):
    with pytest.raises(UserError, match=rf"mine.py:{STATEMENT}: .*{re.escape(message)}"):
        tried(written(statement))


@pytest.mark.parametrize(
    ("statement", "found", "advice"),
    [
        ("y = y[:, :, 0, 0]", "[batch, 4]", "Size the last layer"),
        ("y = y[..., 0]", "[batch, 4, 2]", "Size the last layer"),
        ("y = y[..., :1]", "[batch, 4, 2, 1]", "Size the last layer"),
        ("y = ops.mean(y, 0, True)", "[1, 4, 2, 3]", ""),
        ("y = nn.flatten(ops, y)", "[batch, 24]", "ops.reshape(x, (-1, task.horizon,"),
        ("y = ops.reshape(y, (-1, 4, 3))", "[batch * 2, 4, 3]", ""),
        ("y = ops.transpose(y, (0, 3, 1, 2))", "[batch, 3, 4, 2]", "ops.transpose(x, (0, 2, 3, 1))"),
        ("y = y, x", "a tuple", "one tensor"),
        ("y = None", "nothing", "one tensor"),
    ],
)
def test_a_wrong_output_is_shown_beside_the_right_one(written, statement, found, advice):
    with pytest.raises(UserError) as caught:
        tried(written(statement))
    assert f"mine.py:{CALL}: `__call__` returned {found}, but must return" in caught.value.message
    assert "[batch, horizon=4, targets=2, outputs=3]" in caught.value.message
    assert advice in caught.value.message


def test_what_every_backend_takes_is_let_through(written):
    statements = [
        "_, steps, width = x.shape",
        "first, second = context[self.weight]",
        "z = np.float32(2) * x**2 / np.sqrt(steps) + context[self.weight].shape[0]",
        "assert z.shape == x.shape and z[:, np.int64(1)].ndim == 2",
    ]
    tried(written("; ".join(statements)))


@pytest.mark.parametrize("name", CASES)
def test_each_operation_gives_the_shape_that_numpy_does(name):
    function, shapes = CASES[name]
    expected = function(NumpyOps(), *(np.full(each, 0.5) for each in shapes))
    assert function(ShapeOps(), *map(PortableTensor, shapes)).shape == expected.shape


def test_a_network_far_too_large_to_run_is_tried_at_once():
    task = nn.Task(lookback=720, horizon=720, series=900)
    huge = Plugins()["model"].get("patchtst")(task, hidden=8192, layers=12)
    assert sum(math.prod(each.shape) for each in huge.parameters().values()) > 1e9
    start = time.process_time()
    try_network(huge, task)
    try_network(broken.Neighbours(task), task)
    assert time.process_time() - start < 1


def test_a_joint_networks_axes_are_named():
    task = replace(TASK, series=200)
    with pytest.raises(UserError, match=r"\[batch, 12, 2\] and \[times, 12, 2\] cannot be"):
        try_network(broken.OneSeriesOnly(task), task)


@pytest.mark.torch
def test_a_run_is_refused_before_it_trains(written, runexp, here):
    days = pd.date_range("2024-01-01", periods=140)
    pd.DataFrame({"day": days, "sold": np.sin(np.arange(140))}).to_csv("sales.csv", index=False)
    (here / "sales.yaml").write_text(
        "data: {path: sales.csv, target: sold}\nwindow: {horizon: 4}\nexecutor: inline"
    )
    result = runexp("sales.yaml", "--plugin", written("y = y[..., 0]"), "--model", "mine", "--out", "run")
    assert result.status == 2
    assert (
        f"mine.py:{CALL}: `__call__` returned [batch, 4, 1], but must return [batch, horizon=4," in result.err
    )
    assert not (here / "run").exists()
