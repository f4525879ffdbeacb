"""Layers describe their parameters; a context supplies the values for one forward pass."""

import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from crosscast.arrays import Arrays, Floats
from crosscast.nn.ops import Ops, Tensor


@dataclass(frozen=True, eq=False)
class Parameter:
    """A trained tensor of [*shape], drawn at first from `value` ± `spread`, uniformly.

    This is only its description: `context[parameter]` is the tensor.
    """

    shape: tuple[int, ...]
    spread: float = 0.0
    value: float | Floats = 0.0


class Buffer(Parameter):
    """A tensor of [*shape] that the forward pass updates in `Context.updates`, such as a running mean."""


class Layer:
    """Parameters and sub-layers are plain attributes, or lists of them, and are named by their path.

    A layer is made in a constructor, and called with the context first: `self.layer(context, x)`.
    """

    def parameters(self) -> dict[str, Parameter]:
        """Every parameter and buffer in the tree. One that is shared keeps its first name."""
        names: dict[Parameter, str] = {}
        for name, parameter in _walk(self, ""):
            names.setdefault(parameter, name)
        return {name: parameter for parameter, name in names.items()}

    def initial_weights(self, seed: int) -> Arrays:
        """Drawn by seed and name, so they are the same on every backend and survive adding a layer."""
        weights: Arrays = {}
        for name, each in self.parameters().items():
            noise = np.random.default_rng([seed, zlib.crc32(name.encode())]).uniform(-1, 1, each.shape)
            weights[name] = np.asarray(each.value + each.spread * noise, np.float32)
        return weights


def _walk(node: object, path: str) -> Iterator[tuple[str, Parameter]]:
    if isinstance(node, Parameter):
        yield path[1:], node
    elif isinstance(node, Layer | dict):
        for name, child in (node if isinstance(node, dict) else vars(node)).items():
            yield from _walk(child, f"{path}.{name}")
    elif isinstance(node, list | tuple):
        for index, child in enumerate(node):
            yield from _walk(child, f"{path}.{index}")


@dataclass(frozen=True)
class Context:
    """One forward pass: `context.ops` computes, and `context[parameter]` is that parameter's tensor."""

    ops: Ops
    """The backend's operations."""
    tensors: Mapping[Parameter, Tensor]
    drop: Callable[[Tensor, float], Tensor] | None = None
    """While training: zeroes that share of a tensor and scales up the rest, alike on every backend."""
    updates: dict[Parameter, Tensor] = field(default_factory=dict)
    """New values for buffers, applied after the training step."""

    @property
    def training(self) -> bool:
        """Whether this is a training pass."""
        return self.drop is not None

    def __getitem__(self, parameter: Parameter) -> Tensor:
        return self.tensors[parameter]
