"""What the recurrent kernels with an axis of replicas share."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


def under_vmap(kernel: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """For use under `torch.vmap` alone, whose hidden axis of replicas it hands to the kernel."""

    class Mapped(torch.autograd.Function):
        @staticmethod
        def setup_context(*_: Any) -> None:
            """torch.vmap asks for it, but what it differentiates is the kernel."""

        @staticmethod
        def vmap(info: Any, axes: tuple[int | None, ...], *tensors: Tensor) -> tuple[Tensor, int]:
            stacks = (
                each.expand(info.batch_size, *each.shape) if axis is None else each.movedim(axis, 0)
                for each, axis in zip(tensors, axes, strict=True)
            )
            return kernel(*stacks), 0

    return Mapped.apply


def by_time(*tensors: Tensor) -> list[tuple[Tensor, ...]]:
    """Views of each step of tensors [replicas, time, ...], as far as the shortest goes."""
    return list(zip(*(each.unbind(1) for each in tensors), strict=False))
