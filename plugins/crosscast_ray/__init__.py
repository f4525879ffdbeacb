"""`executor: ray`: the same jobs on a local Ray instance or on a cluster."""

from crosscast.plugins import Lazy, hookimpl


@hookimpl
def crosscast_executors() -> dict[str, Lazy]:
    return {"ray": Lazy("crosscast_ray.executor:RayExecutor", needs="ray", extra="ray")}
