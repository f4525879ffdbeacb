"""Models that are a weighted mean of other models."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from crosscast.arrays import Floats
from crosscast.forecast.selection import ValidationLoss


@dataclass(frozen=True)
class MemberChoices:
    installed: tuple[str, ...]
    """The names of the models that can be imported."""
    baselines: tuple[dict[str, Any], ...]
    """The model entries of this run's baselines."""
    series: int
    targets: int


class Ensemble(ABC):
    """Names its members and weighs them. The core fits each member once, as a task of its own.

    Keyword-only constructor arguments become its YAML options.
    """

    model_kind = "ensemble"

    optional_members: bool = False
    """A member that fails or does not suit the data is left out with a note, instead of failing the job."""
    seconds: float | None = None
    """For fitting optional members. Those that have not finished by then are left out."""

    @abstractmethod
    def members(self, choices: MemberChoices) -> list[str | dict[str, Any]]:
        """Model entries, as in the experiment file."""

    @abstractmethod
    def weights(self, forecasts: Floats, loss: ValidationLoss) -> Floats:
        """[members] From their validation forecasts [members, origins, horizon, targets]. 0 drops one."""
