"""The TensorFlow backend's entry point. The framework itself is imported only by a worker that needs it."""

from crosscast.plugins import Lazy, hookimpl


@hookimpl
def crosscast_backends() -> dict[str, Lazy]:
    return {
        "tensorflow": Lazy(
            "crosscast_tensorflow.backend:TensorFlowBackend", needs="tensorflow", extra="tensorflow"
        )
    }
