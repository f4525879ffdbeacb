"""The operations on torch tensors."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch.nn import functional

from crosscast.interface.backends import Cost, convolve_banded, suits_band
from crosscast.nn import Ops, Tensor
from crosscast_torch import processor, thresholds
from crosscast_torch.gru import StackedGRU
from crosscast_torch.lstm import StackedLSTM
from crosscast_torch.replicas import under_vmap

_ONE_LAYER: dict[str, Any] = {
    "has_biases": True, "num_layers": 1, "dropout": 0.0, "bidirectional": False, "batch_first": True
}  # fmt: skip
_mapped_lstm, _mapped_gru = under_vmap(StackedLSTM.apply), under_vmap(StackedGRU.apply)
LOWERED = ContextVar("bfloat16", default=False)
"""Whether this thread is inside `Ops.bfloat16`, which each lane enters and leaves by itself."""
LANE = ContextVar("lane", default=(0, 1))
"""The first of this thread's windows in the batch, and their number, so that each keeps its dropout mask."""


class TorchOps(Ops):
    def __init__(self, device: str, threads: int = 1) -> None:
        self.device, self.threads = torch.device(device), threads
        self._stacked = False
        self._kept: dict[object, Tensor] | None = None
        self._long_ago = torch.tensor(1e30)

    def suited_to(self, cost: Cost | None, rows: int, lanes: int = 1) -> AbstractContextManager[None]:
        """For passes over that many rows, in that many lanes."""
        if self.device.type != "cpu":
            return nullcontext()
        return processor.suited_to(cost, rows // lanes, self.threads if lanes == 1 else 1)

    @contextmanager
    def bfloat16(self) -> Iterator[None]:
        token = LOWERED.set(True)
        try:
            yield
        finally:
            LOWERED.reset(token)

    @contextmanager
    def stacking(self) -> Iterator[None]:
        """Under `torch.vmap`, which has no rule for most fused kernels."""
        self._stacked = True
        try:
            yield
        finally:
            self._stacked = False

    @contextmanager
    def keeping(self, constants: dict[object, Tensor]) -> Iterator[None]:
        """Reuse these constants and add to them, since a CUDA graph cannot hold a copy from the host."""
        self._kept = constants
        try:
            yield
        finally:
            self._kept = None

    def constant(self, values: ArrayLike) -> Tensor:
        array = np.asarray(values)
        copy = array.astype(np.int64 if array.dtype.kind in "iu" else np.float32, order="C")
        if self._kept is None:
            return torch.from_numpy(copy).to(self.device)
        key = (copy.dtype, copy.shape, copy.tobytes())
        if key not in self._kept:
            self._kept[key] = torch.from_numpy(copy).to(self.device)
        return self._kept[key]

    def host(self, x: Tensor) -> NDArray[Any]:
        return x.detach().to("cpu", copy=True).numpy()

    def rows(self, x: Tensor) -> Tensor:
        start, windows = LANE.get()
        first = start * x.shape[0] // windows  # a network may have made several rows of each window
        return torch.arange(first, first + x.shape[0], device=self.device)

    def differentiate(
        self, function: Callable[[Sequence[Tensor]], tuple[Tensor, Any]], inputs: Sequence[Tensor]
    ) -> tuple[tuple[Tensor, Any], Sequence[Tensor]]:
        leaves = [each.detach().requires_grad_() for each in inputs]
        with torch.enable_grad():
            value, others = function(leaves)
            gradients = torch.autograd.grad(
                value.sum() if value.ndim else value, leaves, materialize_grads=True
            )
        if isinstance(others, dict):  # or a running statistic would keep every earlier step's graph alive
            others = {name: each.detach() for name, each in others.items()}
        return (value.detach(), others), gradients

    def take(self, x: Tensor, indices: Tensor, axis: int = 0) -> Tensor:
        axis %= x.ndim
        taken = x.index_select(axis, indices.reshape(-1))
        return taken.reshape((*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]))

    def reshape(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        return x.reshape(shape)

    def transpose(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        return x.permute(axes)

    def concat(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        return torch.cat(tuple(parts), axis)

    def stack(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        return torch.stack(tuple(parts), axis)

    def split(self, x: Tensor, sizes: Sequence[int]) -> Sequence[Tensor]:
        return x.split_with_sizes(sizes, -1)

    def sum(self, x: Tensor, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Tensor:
        return x.sum(axis, keepdims)

    def mean(self, x: Tensor, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Tensor:
        return x.mean(axis, keepdims)

    def max(self, x: Tensor, axis: int, keepdims: bool = False) -> Tensor:
        return x.amax(axis, keepdims)

    def clip(self, x: Tensor, low: float | None, high: float | None) -> Tensor:
        return x if low is None and high is None else x.clamp(low, high)

    def abs(self, x: Tensor) -> Tensor:
        return x.abs()

    def sqrt(self, x: Tensor) -> Tensor:
        return x.sqrt()

    def exp(self, x: Tensor) -> Tensor:
        return x.exp()

    def log(self, x: Tensor) -> Tensor:
        return x.log()

    def erf(self, x: Tensor) -> Tensor:
        return x.erf()

    def tanh(self, x: Tensor) -> Tensor:
        return x.tanh()

    def sigmoid(self, x: Tensor) -> Tensor:
        return x.sigmoid()

    def relu(self, x: Tensor) -> Tensor:
        return x.relu()

    def blend(self, start: Tensor, end: Tensor, share: Tensor | float) -> Tensor:
        return torch.lerp(start, end, share)

    def adam(
        self,
        parameters: Tensor,
        gradient: Tensor,
        moments: tuple[Tensor, Tensor],
        betas: tuple[float, float],
        size: Tensor,
        epsilon: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:
        if not parameters.is_cpu:  # the fused kernel takes its epsilon from the host
            return super().adam(parameters, gradient, moments, betas, size, epsilon)
        vectors = (parameters, gradient, *moments)
        replicas = zip(*vectors, strict=True) if parameters.ndim > 1 else [vectors]
        for replica, rate, floor in zip(
            replicas, size.ravel().tolist(), epsilon.ravel().tolist(), strict=True
        ):
            # The kernel of torch.optim.Adam(fused=True), whose first use would import the whole compiler.
            # A huge step count turns off its own bias corrections.
            values, slopes, momentum, squares = ([each] for each in replica)
            torch._fused_adam_(
                values, slopes, momentum, squares, [], [self._long_ago], lr=rate, eps=floor,
                beta1=betas[0], beta2=betas[1], weight_decay=0.0, amsgrad=False, maximize=False,
            )  # fmt: skip
        return parameters, *moments

    def gelu(self, x: Tensor) -> Tensor:
        return functional.gelu(x)

    def softplus(self, x: Tensor) -> Tensor:
        return functional.softplus(x)

    def log1p(self, x: Tensor) -> Tensor:
        return x.log1p()

    def lgamma(self, x: Tensor) -> Tensor:
        return x.lgamma()

    def softmax(self, x: Tensor) -> Tensor:
        return x.softmax(-1)

    def linear(self, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        return self._multiply(functional.linear, x, weight, bias)

    def normalize(self, x: Tensor, scale: Tensor, shift: Tensor, epsilon: float) -> Tensor:
        return functional.layer_norm(x, x.shape[-1:], scale, shift, epsilon)

    def convolve(self, x: Tensor, weight: Tensor, bias: Tensor | None = None, dilation: int = 1) -> Tensor:
        if weight.shape[2] == 1:
            return self.linear(x, weight.squeeze(2), bias)
        if suits_band(weight, dilation):
            return convolve_banded(self, x, weight, bias)
        if self._stacked:
            return super().convolve(x, weight, bias, dilation)
        # As an image one row high, which unlike conv1d keeps the channels last and so needs no copies.
        image = x.contiguous().mT[:, :, None]
        kernel = partial(functional.conv2d, dilation=(1, dilation))
        return self._multiply(kernel, image, weight[:, :, None], bias).squeeze(2).mT

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        composed = self._stacked or (key.is_cpu and key.shape[2] <= thresholds.FEW_KEYS)
        kernel = super().attend if composed else _fused_attention
        return self._multiply(kernel, query, key, value)

    def lstm(self, x: Tensor, input_weight: Tensor, state_weight: Tensor, bias: Tensor) -> Tensor:
        if self._stacked:
            return _mapped_lstm(x, input_weight, state_weight, bias)
        return self._multiply(_fused_lstm, x, input_weight, state_weight, bias)

    def gru(
        self,
        x: Tensor,
        input_weight: Tensor,
        state_weight: Tensor,
        input_bias: Tensor,
        state_bias: Tensor,
        state: Tensor | None = None,
    ) -> Tensor:
        first = x.new_zeros((x.shape[0], state_weight.shape[1])) if state is None else state.contiguous()
        overhead_bound = x.is_cpu and torch.is_grad_enabled() and first.numel() <= thresholds.SMALL_GRU_STATE
        if not (self._stacked or overhead_bound):
            return self._multiply(_fused_gru, x, first, input_weight, state_weight, input_bias, state_bias)
        parts = (
            self.linear(x.transpose(0, 1).contiguous(), input_weight, input_bias),
            state_weight,
            state_bias,
            first,
        )
        if self._stacked:
            return _mapped_gru(*parts).transpose(0, 1)
        return StackedGRU.apply(*(each[None] for each in parts)).squeeze(0).transpose(0, 1)  # type: ignore[no-untyped-call]

    def _multiply(self, kernel: Callable[..., Tensor], *tensors: Tensor | None) -> Tensor:
        """In the precision of this pass. Our own recurrences are bound by calls, and keep float32."""
        if not LOWERED.get():
            return kernel(*tensors)
        return kernel(*(each if each is None else each.bfloat16() for each in tensors)).float()


def _aligned(x: Tensor) -> Tensor:
    """A GPU's attention reads 16 bytes at a time, but a view of a vector may start anywhere in it."""
    return x.clone() if x.is_cuda and x.data_ptr() % 16 else x


def _fused_attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    return functional.scaled_dot_product_attention(_aligned(query), _aligned(key), _aligned(value))


def _fused_lstm(x: Tensor, input_weight: Tensor, state_weight: Tensor, bias: Tensor) -> Tensor:
    zeros = x.new_zeros((1, x.shape[0], state_weight.shape[1]))
    weights = (input_weight, state_weight, bias, torch.zeros_like(bias))
    return torch.lstm(x, (zeros, zeros), weights, train=torch.is_grad_enabled(), **_ONE_LAYER)[0]


def _fused_gru(x: Tensor, first: Tensor, *weights: Tensor) -> Tensor:
    return torch.gru(x, first[None], weights, train=torch.is_grad_enabled(), **_ONE_LAYER)[0]
