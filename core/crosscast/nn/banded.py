"""A convolution of one channel as a matrix product, since the frameworks' kernels work across channels."""

import numpy as np

from crosscast.nn.ops import Ops, Tensor


def suits_band(weight: Tensor, dilation: int) -> bool:
    return tuple(weight.shape[:2]) == (1, 1) and weight.shape[2] > 3 and dilation == 1


def convolve_banded(ops: Ops, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """`Ops.convolve`: each block of the output is two blocks of the input times one banded matrix."""
    width, time = weight.shape[2], x.shape[1]
    block, length = width - 1, time - width + 1
    count = -(-length // block)
    x = ops.reshape(x, (-1, time))
    padded = ops.concat([x, x[:, : count * block - length]], 1)  # reaches only outputs that are cut off
    blocks = ops.reshape(padded, (-1, count + 1, block))
    row = ops.concat([ops.reshape(weight, (width,)), ops.constant(np.zeros(block))], 0)
    # Repeating the row, and cutting the result into rows one shorter, shifts each by one more place.
    repeated = ops.reshape(row + ops.constant(np.zeros((block, 1))), (-1,))
    band = ops.reshape(repeated[: 2 * block * block], (block, 2 * block))
    product = ops.linear(ops.concat([blocks[:, :-1], blocks[:, 1:]], 2), band)
    output = ops.reshape(product, (-1, count * block, 1))[:, :length]
    return output if bias is None else output + bias
