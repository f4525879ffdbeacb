"""Amazon's pretrained Chronos models: the `chronos` extra."""

from crosscast.plugins import Lazy, hookimpl


@hookimpl
def crosscast_models() -> dict[str, Lazy]:
    return {"chronos": Lazy("crosscast_chronos.chronos:Chronos", needs="chronos", extra="chronos")}
