"""The operations on TensorFlow tensors."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from crosscast.interface.backends import convolve_banded, suits_band
from crosscast.nn import Ops, Tensor
from crosscast_tensorflow import recurrent
from crosscast_tensorflow.framework import tf


class TensorFlowOps(Ops):
    def __init__(self, device: str, lanes: int) -> None:
        self.on_gpu = device != "cpu"
        self.place = f"/GPU:{device.removeprefix('cuda:')}" if self.on_gpu else "/CPU:0"
        self.lanes = lanes
        """Parts of a batch that an LSTM runs side by side, since its CPU kernel makes poor use of threads."""

    def constant(self, values: ArrayLike) -> Tensor:
        array = np.asarray(values)
        with (
            tf.init_scope(),
            tf.device(self.place),
        ):  # an eager tensor can be kept, and used by any later trace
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

    def convolve(self, x: Tensor, weight: Tensor, bias: Tensor | None = None, dilation: int = 1) -> Tensor:
        if suits_band(weight, dilation):
            return convolve_banded(self, x, weight, bias)
        outputs, inputs, width = weight.shape
        if self.on_gpu and inputs:
            product = tf.nn.conv1d(x, tf.transpose(weight, (2, 1, 0)), 1, "VALID", dilations=dilation)
            return product if bias is None else product + bias
        # The CPU kernel has no quick gradient once dilated, and is this same matrix product otherwise.
        length = x.shape[1] - dilation * (width - 1)
        taps = tf.concat([x[:, tap * dilation : tap * dilation + length] for tap in range(width)], 2)
        return self.linear(taps, tf.reshape(tf.transpose(weight, (0, 2, 1)), (outputs, width * inputs)), bias)

    def lstm(self, x: Tensor, input_weight: Tensor, state_weight: Tensor, bias: Tensor) -> Tensor:
        if self.on_gpu:
            return recurrent.cudnn("lstm", x, (input_weight, state_weight, bias, tf.zeros_like(bias)), None)
        return recurrent.block_lstm(x, input_weight, state_weight, bias, self.lanes)

    def gru(
        self,
        x: Tensor,
        input_weight: Tensor,
        state_weight: Tensor,
        input_bias: Tensor,
        state_bias: Tensor,
        state: Tensor | None = None,
    ) -> Tensor:
        if self.on_gpu:
            return recurrent.cudnn("gru", x, (input_weight, state_weight, input_bias, state_bias), state)
        return recurrent.looped_gru(self.linear(x, input_weight, input_bias), state_weight, state_bias, state)
