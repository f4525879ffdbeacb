"""The operations on TensorFlow tensors."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from crosscast.interface.backends import convolve_banded, suits_band
from crosscast.nn import Ops, Tensor
from crosscast_tensorflow import recurrent
from crosscast_tensorflow.devices import logical_name
from crosscast_tensorflow.framework import tf
from crosscast_tensorflow.gru import looped_gru
from crosscast_tensorflow.lstm import looped_lstm
from crosscast_tensorflow.products import with_bias
from crosscast_tensorflow.thresholds import loops_lstm


class TensorFlowOps(Ops):
    def __init__(self, device: str, lanes: int) -> None:
        self.device, self.on_gpu = device, device != "cpu"
        self.lanes = lanes
        """Parts of a batch that BlockLSTM runs side by side, since it makes poor use of threads."""
        self.product_type = tf.float32

    @cached_property
    def place(self) -> str:
        """Not looked up before the first operation, since opening another GPU can change it until then."""
        return logical_name(self.device)

    @contextmanager
    def bfloat16(self) -> Iterator[None]:
        before, self.product_type = self.product_type, tf.bfloat16
        try:
            yield
        finally:
            self.product_type = before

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
        return _reshaped(x, shape)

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

    def softplus(self, x: Tensor) -> Tensor:
        return tf.math.softplus(x)

    def log1p(self, x: Tensor) -> Tensor:
        return tf.math.log1p(x)

    def lgamma(self, x: Tensor) -> Tensor:
        return tf.math.lgamma(x)

    def softmax(self, x: Tensor) -> Tensor:
        return tf.nn.softmax(x)

    def linear(self, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        outputs, inputs = weight.shape
        if not inputs:
            return super().linear(x, weight, bias)
        # One flat product: a broadcast one would build the weight's gradient once for every row of the batch.
        product = tf.matmul(*self._factors(_reshaped(x, (-1, inputs)), weight), transpose_b=True)
        return _reshaped(with_bias(product, bias), (-1, *x.shape[1:-1], outputs))

    def convolve(self, x: Tensor, weight: Tensor, bias: Tensor | None = None, dilation: int = 1) -> Tensor:
        if suits_band(weight, dilation):
            return convolve_banded(self, x, weight, bias)
        outputs, inputs, width = weight.shape
        reach = dilation * (width - 1)
        length = x.shape[1] - reach
        if inputs and width > 1 and (self.on_gpu or dilation == 1):
            image, kernel = tf.expand_dims(x, 1), tf.expand_dims(tf.transpose(weight, (2, 1, 0)), 0)
            product = tf.nn.conv2d(*self._factors(image, kernel), 1, "VALID", dilations=(1, dilation))
            return tf.reshape(with_bias(product, bias), (-1, length, outputs))
        # Without oneDNN, the CPU's kernel has no gradient once dilated.
        # Split, not sliced: the gradient of a slice is copied one value at a time.
        taps = [tf.split(x, (start, length, reach - start), 1)[1] for start in range(0, reach + 1, dilation)]
        flat = tf.reshape(tf.transpose(weight, (0, 2, 1)), (outputs, width * inputs))
        return self.linear(tf.concat(taps, 2), flat, bias)

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        query, key, value = self._factors(query * query.shape[3] ** -0.5, key, value)
        shares = tf.nn.softmax(tf.cast(tf.matmul(query, key, transpose_b=True), tf.float32))
        return tf.cast(tf.matmul(*self._factors(shares), value), tf.float32)

    def lstm(self, x: Tensor, input_weight: Tensor, state_weight: Tensor, bias: Tensor) -> Tensor:
        if self.on_gpu:
            x, *weights = self._factors(x, input_weight, state_weight, bias, tf.zeros_like(bias))
            return tf.cast(recurrent.cudnn("lstm", x, weights, None), tf.float32)
        if loops_lstm(state_weight.shape[1], self.lanes):
            input_weight, state_weight = self._factors(input_weight, state_weight)
            return recurrent.swap(looped_lstm(recurrent.swap(x), input_weight, state_weight, bias))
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
        first = tf.zeros((tf.shape(x)[0], state_weight.shape[1])) if state is None else state
        if self.on_gpu:
            x, first, *weights = self._factors(x, first, input_weight, state_weight, input_bias, state_bias)
            return tf.cast(recurrent.cudnn("gru", x, weights, first), tf.float32)
        driven = self.linear(tf.reshape(recurrent.swap(x), (-1, x.shape[2])), input_weight, input_bias)
        driven = tf.reshape(driven, (x.shape[1], -1, driven.shape[1]))
        return recurrent.swap(looped_gru(driven, tf.cast(state_weight, self.product_type), state_bias, first))

    def _factors(self, *tensors: Tensor) -> list[Tensor]:
        """In the type that products are taken in."""
        return [tf.cast(each, self.product_type) for each in tensors]


def _reshaped(x: Tensor, shape: Sequence[int]) -> Tensor:
    """Leaves out a reshape that changes nothing, since each operation and its gradient take time to trace."""
    same = (
        len(shape) == len(x.shape) > 0
        and shape[0] in (-1, x.shape[0])
        and x.shape[1:].as_list() == list(shape[1:])
    )
    return x if same else tf.reshape(x, shape)
