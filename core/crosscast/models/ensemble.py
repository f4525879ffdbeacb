"""Models that are a weighted mean of other models."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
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
    horizon: int
    seasons: tuple[int, ...]
    """The cycles, in steps, of which the training rows hold a whole one."""
    length: int
    """The training rows of a typical series."""
    rows: int
    """Those of all series."""
    covariates: int
    """The past and future ones."""
    origins: int
    """How many a pretrained member would forecast from."""
    backends: tuple[str, ...]
    """The frameworks that the run trains on."""
    links: int = 0
    """The number of `data.links`."""


class Ensemble(ABC):
    """Names its members and weighs them. The core fits each member once, as a task of its own.

    Keyword-only constructor arguments become its YAML options.
    """

    model_kind = "ensemble"

    optional_members: bool = False
    """A member that fails or does not suit the data is left out with a note, instead of failing the job.

    One that goes series by series must also keep up with the others on the first few, or it is stopped.
    """
    seconds: float | None = None
    """For fitting optional members. Those that have not finished by then are left out."""

    @cached_property
    def notes(self) -> list[str]:
        """`members` may add a sentence here, such as why one is missing. It follows the ensemble's label."""
        return []

    @abstractmethod
    def members(self, choices: MemberChoices) -> list[str | dict[str, Any]]:
        """Model entries, as in the experiment file."""

    @abstractmethod
    def weights(self, forecasts: Floats, loss: ValidationLoss) -> Floats:
        """[members] From their validation forecasts [members, origins, horizon, targets]. 0 drops one.

        If the first metric scores quantiles, those are the forecasts, on one more axis. With a pretrained
        member it is called twice: without it, and then for it and the others' mixture, on a few origins.
        """
