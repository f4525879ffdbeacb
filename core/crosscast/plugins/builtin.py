"""What the core provides, through the same hooks as any plugin."""

from crosscast.plugins.hooks import Lazy, Provided, hookimpl


@hookimpl
def crosscast_backends() -> Provided:
    return {"numpy": Lazy("crosscast.nn.numpy_backend:NumpyBackend")}
