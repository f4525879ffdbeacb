"""What any model class may declare about itself."""

from collections.abc import Mapping
from typing import Any, ClassVar


class Traits:
    """The defaults. A native module need not inherit from this: it sets only those it wants to change."""

    uses: ClassVar[tuple[str, ...]] = ()
    """The inputs it reads beside the target: any of "past", "future" and "static". It is given no others."""

    context_seasons: ClassVar[float] = 2.0
    """With `lookback: auto`, how many seasons of history it wants. 0 asks for just the recent steps."""

    defaults: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    """Its own `features` and `training` defaults, such as {"features": {"center": "mean"}}."""


def trait(model: type, name: str) -> Any:
    return getattr(model, name, getattr(Traits, name))
