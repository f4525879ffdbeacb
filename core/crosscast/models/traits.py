"""What any model class may declare about itself."""

from collections.abc import Mapping
from typing import Any, ClassVar


class Traits:
    """The defaults. A native module need not inherit from this: it sets only those it wants to change."""

    uses: ClassVar[tuple[str, ...]] = ()
    """The inputs it reads beside the target: any of "past", "future" and "static". It is given no others."""

    context_seasons: ClassVar[float] = 2.0
    """With `lookback: auto`, how many seasons of history it wants. 0 asks for just the recent steps."""

    has_lookback: ClassVar[bool] = True
    """False if it chooses for itself how far back to read, so that a user who sets a lookback is told."""

    defaults: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    """What `auto` means for it in `features` and `training`, such as {"features": {"center": "mean"}}."""

    baseline: ClassVar[bool] = False
    """A yardstick for the other models, and quick enough to run without a worker."""

    deterministic: ClassVar[bool] = False
    """It draws nothing at random, and so runs once however many seeds there are."""

    local: ClassVar[bool] = False
    """It fits each series apart from the others, so that its series can be divided over the cores."""

    framework: ClassVar[str | None] = None
    """For a plain forecaster that imports a framework itself: which, so that it never meets the other."""


def trait(model: type, name: str) -> Any:
    return getattr(model, name, getattr(Traits, name))
