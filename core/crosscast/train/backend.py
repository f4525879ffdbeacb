"""What a backend implements. It holds no policy: batches, rates and stopping are decided by the loop."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple, Protocol, Self

from crosscast.arrays import Arrays, Floats, Ints
from crosscast.losses.plugin import PluginLoss
from crosscast.nn.network import Batch, Task
from crosscast.nn.ops import Ops, Tensor


class Examples(NamedTuple):
    batch: Batch
    target: Tensor
    """[batch, horizon, targets], in the units of `batch.history`; finite even where it was not observed."""
    weight: Tensor
    """The same shape: 0 where the target was not observed, and else how much it counts."""
    units: tuple[Tensor, ...] = ()
    """For a plugin's loss: the targets in original units, and then the `Units` of the output."""


class WindowSource(Protocol):
    """The series, stored once, from which training batches are gathered."""

    def on(self, ops: Ops) -> Self:
        """The same tables as constants on a device."""

    def examples(self, origins: Tensor) -> Examples:
        """Gathered with the operations given to `on`, from an index tensor [batch] of valid origins."""


@dataclass(frozen=True)
class Objective:
    """The formula of one training step. The optimisers follow torch.optim, with epsilon 1e-8."""

    loss: str = "mse"
    """mse, mae, huber, pinball, or the name of `plugin`. Averaged over observed targets and over outputs."""
    huber_delta: float = 1.0
    levels: tuple[float, ...] = ()
    """For pinball: the quantile of each output."""
    mean: bool = False
    """For pinball: there is one more output, the last, with a squared error."""
    optimizer: Literal["adam", "adamw", "sgd", "rmsprop"] = "adam"
    betas: tuple[float, float] = (0.9, 0.999)
    momentum: float = 0.0
    alpha: float = 0.99
    weight_decay: float = 0.0
    clip: float | None = None
    """The largest norm of the whole gradient."""
    average: float | None = None
    """The weight average moves 1 - min(average, (1 + t) / (10 + t)) of the way after step t = 0, 1, ..."""
    precision: Literal["float32", "bfloat16"] = "float32"
    """With bfloat16, the network's training pass runs inside `Ops.bfloat16`."""
    expected_steps: int = 0
    """Over all replicas. It changes no formula, but tells a backend how much compiling the job repays."""
    plugin: PluginLoss | None = None

    @property
    def outputs(self) -> int:
        return self.plugin.outputs if self.plugin else len(self.levels) + self.mean or 1

    @property
    def distribution(self) -> PluginLoss | None:
        """Its loss, if that is a likelihood."""
        return self.plugin if self.plugin and self.plugin.distribution else None


class Steps(NamedTuple):
    origins: Ints
    """[steps, batch] A short batch is padded at its end with -1, which counts for nothing."""
    rates: Floats
    """[steps] Learning rates."""


class Trainer(ABC):
    """Trains any number of *replicas*: independent copies of one network, such as one for each series."""

    @abstractmethod
    def start(self, replica: int, weights: Arrays, seed: int) -> None:
        """Add a replica at step 0. Its dropout masks follow from `seed` and its step count alone."""

    @abstractmethod
    def run(self, steps: Mapping[int, Steps]) -> dict[int, Floats]:
        """Take each replica's steps, whose number and batch size may differ, and return each step's loss."""

    @abstractmethod
    def weights(self, replica: int) -> Arrays:
        """A host copy of the weights to forecast with (their average, if one is kept) and the buffers."""

    @abstractmethod
    def snapshot(self, replica: int) -> Arrays:
        """A host copy of the whole training state."""

    @abstractmethod
    def restore(self, replica: int, snapshot: Arrays) -> None:
        """Put a started replica back in that state, so that it goes on exactly as it would have."""


class Engine(ABC):
    """One network, neutral or native, on one device."""

    @abstractmethod
    def initial_weights(self, seed: int) -> Arrays: ...

    @abstractmethod
    def forward(self, weights: Arrays, batch: Batch) -> Floats:
        """The network's output outside training, for a batch of NumPy arrays of any length."""

    @abstractmethod
    def trainer(self, source: WindowSource, objective: Objective) -> Trainer: ...

    def stack_sizes(self, rows: int) -> range:
        """The numbers of replicas that train faster together than in turn, on batches of that many rows."""
        return range(0)


class Backend(ABC):
    """Constructed as `Backend(device, threads)`; "auto" takes any GPU; an absent device is a UserError."""

    trains: ClassVar[bool] = True
    ops: Ops
    device: str
    """What the request came to: "cpu" or "cuda:0"."""

    @abstractmethod
    def __init__(self, device: str = "auto", threads: int = 1) -> None: ...

    @staticmethod
    def count_gpus() -> int:
        """It must open none of them, since this process may go on to serve any one device."""
        return 0

    @abstractmethod
    def engine(self, build: Callable[[], Any], task: Task) -> Engine:
        """`build()` makes a `Network`, or a module of this backend's own framework."""
