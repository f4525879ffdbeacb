"""`runexp export`: a saved network as one ONNX graph, from raw history to the finished forecast."""

from crosscast.plugins import Lazy, hookimpl


@hookimpl
def crosscast_commands() -> dict[str, Lazy]:
    return {"export": Lazy("crosscast_onnx.command:export", needs="onnx", extra="onnx")}
