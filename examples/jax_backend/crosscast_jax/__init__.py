"""The entry point. JAX itself is imported only by a worker that needs it."""

from crosscast.plugins import Lazy, hookimpl


@hookimpl
def crosscast_backends() -> dict[str, Lazy]:
    return {"jax": Lazy("crosscast_jax.backend:JaxBackend", needs="jax")}
