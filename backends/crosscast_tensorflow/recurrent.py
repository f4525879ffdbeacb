"""Recurrent layers on TensorFlow's kernels. All take and return [batch, time, features]."""

from collections.abc import Sequence
from typing import Literal

from crosscast.nn import Tensor
from crosscast_tensorflow.framework import tf


def block_lstm(x: Tensor, input_weight: Tensor, state_weight: Tensor, bias: Tensor, lanes: int) -> Tensor:
    # BlockLSTMV2 has our order of gates, but is registered with the gradient of BlockLSTM, which has not.
    def reordered(gates: Tensor) -> Tensor:
        input_gate, forget_gate, cell_gate, output_gate = tf.split(gates, 4)
        return tf.concat([input_gate, cell_gate, forget_gate, output_gate], 0)

    size = state_weight.shape[1]
    weight, bias = tf.transpose(reordered(tf.concat([input_weight, state_weight], 1))), reordered(bias)
    peephole = tf.zeros(size)

    def run(rows: Tensor) -> Tensor:
        zeros = tf.zeros((tf.shape(rows)[0], size))
        states = tf.raw_ops.BlockLSTM(
            seq_len_max=x.shape[1], x=_swap(rows), cs_prev=zeros, h_prev=zeros, w=weight, b=bias,
            wci=peephole, wcf=peephole, wco=peephole, forget_bias=0.0, cell_clip=0.0,
        ).h  # fmt: skip
        return _swap(states)

    if lanes == 1:
        return run(x)
    # Padded so that no lane is empty, for which the kernel would return a gradient of uninitialised memory.
    batch = tf.shape(x)[0]
    padded = tf.ensure_shape(tf.pad(x, [[0, -batch % lanes], [0, 0], [0, 0]]), (None, *x.shape[1:]))
    states = tf.concat([run(part) for part in tf.split(padded, lanes)], 0)
    return tf.ensure_shape(tf.slice(states, (0, 0, 0), (batch, -1, -1)), (None, x.shape[1], size))


def looped_gru(driven: Tensor, state_weight: Tensor, state_bias: Tensor, state: Tensor | None) -> Tensor:
    """From the inputs' share of the gates. A loop in the graph, as GRUBlockCell has another formula."""
    size = state_weight.shape[1]

    def step(state: Tensor, given: Tensor) -> Tensor:
        recalled = tf.nn.bias_add(tf.matmul(state, state_weight, transpose_b=True), state_bias)
        (given_gates, given_candidate), (gates, candidate) = (
            tf.split(each, (2 * size, size), 1) for each in (given, recalled)
        )
        reset, update = tf.split(tf.sigmoid(given_gates + gates), 2, 1)
        candidate = tf.tanh(given_candidate + reset * candidate)
        return candidate + update * (state - candidate)

    state = tf.zeros((tf.shape(driven)[0], size)) if state is None else state
    if driven.shape[1] == 1:
        return step(state, tf.squeeze(driven, 1))[:, None]
    return _swap(tf.scan(step, _swap(driven), state, parallel_iterations=1))


def cudnn(kind: Literal["lstm", "gru"], x: Tensor, weights: Sequence[Tensor], state: Tensor | None) -> Tensor:
    """The two weights and two biases are already in cuDNN's layout and order of gates."""
    size = weights[1].shape[1]
    first = tf.zeros((1, tf.shape(x)[0], size)) if state is None else state[None]
    states = tf.raw_ops.CudnnRNN(
        input=_swap(x), input_h=first, input_c=first if kind == "lstm" else 0.0,
        params=tf.concat([tf.reshape(each, (-1,)) for each in weights], 0), rnn_mode=kind, is_training=True,
    ).output  # fmt: skip
    return tf.ensure_shape(_swap(states), (None, x.shape[1], size))


def _swap(x: Tensor) -> Tensor:
    return tf.transpose(x, (1, 0, 2))
