"""The operations on TensorFlow tensors."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from crosscast.nn.ops import Ops, Tensor
from crosscast_tensorflow.framework import tf


class TensorFlowOps(Ops):
    def constant(self, values: ArrayLike) -> Tensor:
        array = np.asarray(values)
        with tf.init_scope():  # an eager tensor can be kept, and used by any later trace
            return tf.constant(array.astype(np.int64 if array.dtype.kind in "iu" else np.float32))

    def rows(self, x: Tensor) -> Tensor:
        return tf.range(tf.shape(x, tf.int64)[0])

    def differentiate(
        self, function: Callable[[Sequence[Tensor]], tuple[Tensor, Any]], inputs: Sequence[Tensor]
    ) -> tuple[tuple[Tensor, Any], Sequence[Tensor]]:
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            value, others = function(inputs)
        gradients = tape.gradient(value, inputs, unconnected_gradients="zero")
        return (value, others), [tf.convert_to_tensor(each) for each in gradients]

    def take(self, x: Tensor, indices: Tensor, axis: int = 0) -> Tensor:
        return tf.gather(x, indices, axis=axis)

    def reshape(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        return tf.reshape(x, shape)

    def transpose(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        return tf.transpose(x, axes)

    def concat(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        return tf.concat(list(parts), axis)

    def stack(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        return tf.stack(list(parts), axis)

    def split(self, x: Tensor, sizes: Sequence[int]) -> Sequence[Tensor]:
        return tf.split(x, list(sizes), -1)

    def sum(self, x: Tensor, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Tensor:
        return tf.reduce_sum(x, axis, keepdims)

    def mean(self, x: Tensor, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Tensor:
        return tf.reduce_mean(x, axis, keepdims)

    def max(self, x: Tensor, axis: int, keepdims: bool = False) -> Tensor:
        return tf.reduce_max(x, axis, keepdims)

    def clip(self, x: Tensor, low: float | None, high: float | None) -> Tensor:
        x = x if low is None else tf.maximum(x, tf.constant(low, x.dtype))
        return x if high is None else tf.minimum(x, tf.constant(high, x.dtype))

    def abs(self, x: Tensor) -> Tensor:
        return tf.abs(x)

    def sqrt(self, x: Tensor) -> Tensor:
        return tf.sqrt(x)

    def exp(self, x: Tensor) -> Tensor:
        return tf.exp(x)

    def log(self, x: Tensor) -> Tensor:
        return tf.math.log(x)

    def erf(self, x: Tensor) -> Tensor:
        return tf.math.erf(x)

    def tanh(self, x: Tensor) -> Tensor:
        return tf.tanh(x)

    def sigmoid(self, x: Tensor) -> Tensor:
        return tf.sigmoid(x)

    def relu(self, x: Tensor) -> Tensor:
        return tf.nn.relu(x)

    def softmax(self, x: Tensor) -> Tensor:
        return tf.nn.softmax(x)

    def linear(self, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        outputs, inputs = weight.shape
        if not inputs:
            return super().linear(x, weight, bias)
        # One flat product: a broadcast one would build the weight's gradient once for every row of the batch.
        product = tf.matmul(tf.reshape(x, (-1, inputs)), weight, transpose_b=True)
        product = product if bias is None else tf.nn.bias_add(product, bias)
        return tf.reshape(product, (-1, *x.shape[1:-1], outputs))

    def lstm(self, x: Tensor, input_weight: Tensor, state_weight: Tensor, bias: Tensor) -> Tensor:
        # BlockLSTMV2 has our gate order, but is registered with the gradient of BlockLSTM, which has not.
        def reordered(gates: Tensor) -> Tensor:
            enter, keep, news, emit = tf.split(gates, 4)
            return tf.concat([enter, news, keep, emit], 0)

        size = state_weight.shape[1]
        zeros, unused = tf.zeros((tf.shape(x)[0], size)), tf.zeros(size)
        states = tf.raw_ops.BlockLSTM(
            seq_len_max=x.shape[1], x=tf.transpose(x, (1, 0, 2)), cs_prev=zeros, h_prev=zeros,
            w=tf.transpose(reordered(tf.concat([input_weight, state_weight], 1))), b=reordered(bias),
            wci=unused, wcf=unused, wco=unused, forget_bias=0.0, cell_clip=0.0,
        ).h  # fmt: skip
        return tf.transpose(states, (1, 0, 2))
