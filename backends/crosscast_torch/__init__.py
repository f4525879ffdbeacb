"""The PyTorch backend's entry point. The framework itself is imported only by a worker that needs it."""

from crosscast.plugins import Lazy, hookimpl


@hookimpl
def crosscast_backends() -> dict[str, Lazy]:
    return {"torch": Lazy("crosscast_torch.backend:TorchBackend", needs="torch", extra="torch")}
