"""One trace serves everything, and XLA, lanes and cuDNN change no formula."""

import numpy as np
import pytest

from backends.examples import TASK, Classic, assert_same_training, started, train_in_a_new_process
from crosscast.check import backend_reference
from crosscast.check.backend_reference import Toy, Wave, some_steps
from crosscast.nn.numpy_ops import NumpyOps
from crosscast.train.backend import Objective
from crosscast.train.cost import Cost

pytestmark = pytest.mark.tensorflow


class Counted(Classic):
    traces = 0

    def __call__(self, context, batch):
        Counted.traces += not isinstance(context.ops, NumpyOps)
        return super().__call__(context, batch)


def test_replicas_trainers_and_lengths_share_one_trace(make_backend):
    for rows in 3, 7:
        backend = make_backend("tensorflow")
        trainer = started(backend, Counted(), Objective(expected_steps=rows), range(2))
        trainer.run({0: some_steps(rows, rows), 1: some_steps(2, 4)})
        batch = Wave(TASK).on(NumpyOps()).examples(np.arange(rows)).batch
        assert backend.engine(Counted, TASK).forward(trainer.weights(0), batch).shape == (rows, 1, 1, 1)
    assert Counted.traces == 2  # one to train, one to predict


def test_networks_that_differ_in_any_option_share_nothing(make_backend):
    backend, other = make_backend("tensorflow"), Classic()
    other.body.dropout.rate = 0.5
    assert backend.engine(Classic, TASK) is not backend.engine(lambda: other, TASK)


@pytest.mark.parametrize("buffer", [False, True])
def test_a_long_job_is_compiled_and_trains_alike(make_backend, buffer):
    long, short = (
        started(
            make_backend("tensorflow"),
            Toy(buffer=buffer),
            Objective(expected_steps=steps),
            [0],
            backend_reference.TASK,
        )
        for steps in (10**12, 100)
    )
    assert_same_training(long, short, {0: some_steps(5)})
    assert (long.xla, short.xla) == (True, False)


@pytest.mark.parametrize(
    ("kind", "on_cpu", "on_gpu"),
    [("", True, True), ("gru", True, False), ("lstm", False, False), ("attend", False, True)],
)
def test_xla_gives_way_to_quicker_kernels(kind, on_cpu, on_gpu):
    from crosscast_tensorflow.trainer import repays_xla

    cost = Cost(10**6, frozenset(kind.split()))
    assert [repays_xla(cost, 10**5, 32, gpu) for gpu in (False, True)] == [on_cpu, on_gpu]


def test_a_job_of_many_small_operations_repays_xla_sooner():
    from crosscast_tensorflow.trainer import repays_xla

    costs = [Cost(10**5, frozenset(kernels)) for kernels in ([], ["convolve"], ["gru"])]
    assert [repays_xla(cost, 2000, 32, on_gpu=False) for cost in costs] == [False, True, True]


def test_lanes_train_alike_on_batches_that_do_not_divide(make_backend):
    two, one = (
        started(make_backend("tensorflow", threads=threads), Classic(), Objective()) for threads in (2, 1)
    )
    for width in 7, 1:
        assert_same_training(two, one, {0: some_steps(3, width)})
    assert (two.ops.lanes, one.ops.lanes) == (2, 1)


@pytest.mark.parametrize(("kind", "gates"), [("lstm", 4), ("gru", 3)])
def test_cudnn_is_given_what_keras_would_give_it(kind, gates):
    """Only traced, since the kernel itself needs a GPU."""
    from crosscast_tensorflow.framework import tf
    from crosscast_tensorflow.recurrent import cudnn
    from keras.src.backend.tensorflow.rnn import _standardize_cudnn_weights  # isort: skip

    shapes = [(3 * gates, 2), (3 * gates, 3), (3 * gates,), (3 * gates,)]
    weights = [tf.random.stateless_normal(shape, (0, seed)) for seed, shape in enumerate(shapes)]

    def states_and_gradients(x):
        with tf.GradientTape() as tape:
            tape.watch(weights)
            states = cudnn(kind, x, weights, None)
        assert [each.shape for each in tape.gradient(states, weights)] == shapes
        assert states.shape.as_list() == [None, 5, 3]
        return states

    traced = tf.compat.v1.wrap_function(states_and_gradients, [tf.TensorSpec((None, 5, 2))])
    (call,) = (each for each in traced.graph.get_operations() if each.type == "CudnnRNN")
    kernels = [part for each in weights[:2] for part in tf.split(tf.transpose(each), gates, 1)]
    expected = _standardize_cudnn_weights(kernels, weights[2:], tf.constant([-1]), transpose_weights=True)
    np.testing.assert_array_equal(traced.prune([], call.inputs[3])(), expected)


def test_training_is_quiet_and_never_imports_keras():
    heavy = ["keras", "torch", "pandas"]
    assert train_in_a_new_process("crosscast_tensorflow.backend:TensorFlowBackend", heavy) == ("", [])
