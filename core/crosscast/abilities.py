"""What a model can do, read once from the attributes that its class declares."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal

Kind = Literal["network", "native", "regressor", "series", "custom", "ensemble"]
Statistic = Literal["mean", "median"]


@dataclass(frozen=True)
class Abilities:
    """A model class changes a default by having a class attribute of the same name."""

    model_kind: Kind = "native"
    """Set by the base class. A class with none of Crosscast's bases is a framework's own module."""

    uses: tuple[str, ...] = ()
    """The inputs that it reads beside the target: any of "past", "future", "static" and "links"."""

    joint: bool = False
    """It lets the series of a batch read one another, which `scope: joint` is for."""

    context_seasons: float = 2.0
    """The seasons of history that `lookback: auto` gives it. 0 asks for just the recent steps."""

    has_lookback: bool = True
    """False if it chooses for itself how far back to read."""

    preprocessing: tuple[str, ...] = ("scale", "transform", "center")
    """Which of these keys of `features` have an effect on it."""

    defaults: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """What `auto` means for it in `features` and `training`, such as {"features": {"center": "mean"}}."""

    estimates: Statistic | None = None
    """What its point forecast is. None: whichever the experiment asks for."""

    learns: bool = True
    """False if fitting changes nothing, so that it is never refitted."""

    baseline: bool = False
    """The other models are measured against it, and it is quick enough to run without a worker."""

    deterministic: bool = False
    """It draws nothing at random, and so runs once however many seeds there are."""

    local: bool = False
    """It fits each series apart from the others, so its series can be divided over the cores."""

    framework: str | None = None
    """The framework that it imports itself, if any, so that it never shares a process with the other."""

    @classmethod
    def of(cls, model: type) -> Abilities:
        declared = (each.name for each in fields(cls) if hasattr(model, each.name))
        return cls(**{name: getattr(model, name) for name in declared})

    @property
    def native(self) -> bool:
        return self.model_kind == "native"

    @property
    def neural(self) -> bool:
        """Whether the core's loop trains it on a backend."""
        return self.model_kind in ("network", "native")


def native_backend(model: type, backends: Iterable[str]) -> str | None:
    """For a framework's own module: the backend named after the package of one of its bases."""
    packages = {base.__module__.partition(".")[0] for base in model.__mro__}
    named = (name for name in backends if name in packages and name != "numpy")
    return next(named, None) if Abilities.of(model).native else None


def is_neutral(item: object) -> bool:
    """Whether a plugin's item is a model class that is tied to no framework."""
    return isinstance(item, type) and not Abilities.of(item).native
