"""An ordinary torch module or Keras model trains through the same interface."""

import numpy as np
import pytest

from backends.examples import assert_same_training
from crosscast import nn
from crosscast.check.backend_reference import Wave, some_steps
from crosscast.errors import UserError
from crosscast.nn.numpy_ops import NumpyOps
from crosscast.train.backend import Objective

TASK = nn.Task(lookback=4, horizon=2)
BATCH, TARGET, *_ = Wave(TASK).on(NumpyOps()).examples(np.arange(30))


def torch_module(kind):
    import torch

    class Module(torch.nn.Module):
        def __init__(self):
            super().__init__()
            if kind == "full":
                self.lstm = torch.nn.LSTM(1, 8, batch_first=True)
                self.rest = torch.nn.Sequential(torch.nn.BatchNorm1d(8), torch.nn.Dropout(0.2))
                self.rest[0].bias.requires_grad_(False)
            self.head = torch.nn.LazyLinear(3 if kind == "wide" else 2, bias=False)

        def forward(self, batch):
            x = self.rest(self.lstm(batch.history)[0][:, -1]) if kind == "full" else batch.history[..., 0]
            return (self.head(x), x) if kind == "pair" else self.head(x)

    return Module


def keras_model(kind):
    import keras

    class Model(keras.Model):
        def __init__(self):
            super().__init__()
            if kind == "full":
                self.lstm = keras.layers.LSTM(8)
                self.rest = keras.Sequential(
                    [keras.layers.BatchNormalization(momentum=0.9), keras.layers.Dropout(0.2)]
                )
            penalty = "l2" if kind == "regularised" else None
            self.head = keras.layers.Dense(
                3 if kind == "wide" else 2, use_bias=False, kernel_regularizer=penalty
            )

        def call(self, batch, training=False):
            x = (
                self.rest(self.lstm(batch.history), training=training)
                if kind == "full"
                else batch.history[..., 0]
            )
            return (self.head(x), x) if kind == "pair" else self.head(x)

    return Model


@pytest.fixture(scope="module")
def native(backend, backend_name):
    return lambda kind: backend.engine(
        {"torch": torch_module, "tensorflow": keras_model}[backend_name](kind), TASK
    )


@pytest.fixture(scope="module")
def engine(native):
    return native("full")


def started(engine, weights, seed=0):
    trainer = engine.trainer(Wave(TASK), Objective())
    trainer.start(0, weights, seed)
    return trainer


def test_initial_weights_follow_the_seed(engine):
    first, again, other = map(engine.initial_weights, (1, 1, 2))
    assert all(np.array_equal(first[name], again[name]) for name in first)
    assert not all(np.array_equal(first[name], other[name]) for name in first)


def test_it_learns_and_its_weights_load_in_a_new_instance(engine, native):
    before = engine.initial_weights(0)
    trainer = started(engine, before)
    trainer.run({0: some_steps(60, 16)})
    after = trainer.weights(0)
    assert {name: (each.shape, each.dtype) for name, each in after.items()} == {
        name: (each.shape, each.dtype) for name, each in before.items()
    }
    assert {name for name in after if np.array_equal(after[name], before[name])} <= {"rest.0.bias"}  # frozen
    assert "rest.0.bias" not in after or not after["rest.0.bias"].any()
    output = engine.forward(after, BATCH)
    assert np.mean((output[..., 0] - TARGET) ** 2) < 0.2 * np.var(TARGET)
    np.testing.assert_array_equal(native("full").forward(after, BATCH), output)


def test_dropout_follows_the_seed_and_step_and_a_snapshot_resumes_it(engine):
    weights, origins = engine.initial_weights(0), np.tile(np.arange(12), (3, 1))
    still = {0: some_steps(3)._replace(origins=origins, rates=np.zeros(3))}
    first, second, other = (started(engine, weights, seed) for seed in (0, 0, 1))
    assert len({*first.run(still)[0], *other.run(still)[0]}) == 6
    second.restore(0, first.snapshot(0))
    assert_same_training(first, second, {0: some_steps(4)}, tolerance=0)


def test_it_takes_the_same_steps_as_a_neutral_network(backend, backend_name, native):
    class Twin(nn.Network):
        def __init__(self):
            self.head = nn.Linear(4, 2, bias=False)

        def __call__(self, context, batch):
            return self.head(context, batch.history[..., 0])[..., None, None]

    engine = native("linear")
    weights = engine.initial_weights(0)
    (kernel,) = weights.values()
    twin = started(
        backend.engine(Twin, TASK), {"head.weight": kernel if backend_name == "torch" else kernel.T}
    )
    steps = {0: some_steps(10)}
    np.testing.assert_allclose(started(engine, weights).run(steps)[0], twin.run(steps)[0], rtol=1e-5)


@pytest.mark.parametrize(
    ("kind", "message"), [("wide", r"shape \[2, 3\].*\[2, 2, 1, 1\]"), ("pair", "one tensor")]
)
def test_a_wrong_output_is_explained(native, kind, message):
    with pytest.raises(UserError, match=message):
        native(kind)


def test_a_stranger_is_refused(backend):
    with pytest.raises(UserError, match="dict is neither"):
        backend.engine(dict, TASK)


@pytest.mark.tensorflow
def test_a_keras_regulariser_is_not_silently_dropped(make_backend):
    with pytest.raises(UserError, match="weight_decay"):
        make_backend("tensorflow").engine(keras_model("regularised"), TASK)
