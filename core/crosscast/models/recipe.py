"""One model entry with every `auto` settled for one fold: all that is needed to build the model."""

from dataclasses import dataclass, field
from typing import Any

from crosscast.features.spec import Features
from crosscast.train.plan import Training


@dataclass(frozen=True)
class Recipe:
    name: str
    label: str
    options: dict[str, Any]
    lookback: int
    horizon: int
    targets: int = 1
    season: int = 1
    levels: tuple[float, ...] = ()
    per_series: bool = False
    recursive: bool = False
    refit: bool = True
    features: Features = field(default_factory=Features)
    training: Training | None = None
    """For networks."""
    baseline: bool = False
    deterministic: bool = False
    """It gives the same forecast for every seed, and so runs for only one."""
    framework: str | None = None
    """One that it imports itself."""
    members: tuple["Recipe", ...] = ()
    """For models that combine others."""
    model: Any = None
    """The class, or a `Lazy` reference to it. It is never saved: a run folder holds only `name`."""

    @property
    def needs_backend(self) -> bool:
        return self.training is not None or any(each.needs_backend for each in self.members)

    @property
    def future_covariates(self) -> list[str]:
        """Those that must be known over the horizon before this model can forecast."""
        own = [each.name for each in self.features.of("future")]
        return list(dict.fromkeys(own + [name for each in self.members for name in each.future_covariates]))
