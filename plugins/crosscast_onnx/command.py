"""`runexp export RUN`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from crosscast.interface.commands import PluginFiles, RunFolder, load_plugins


def export(
    folder: RunFolder,
    model: Annotated[str | None, Option(help="A label. Default: the run's best network.")] = None,
    seed: Annotated[int | None, Option(help="Which seed's weights. Default: the first.")] = None,
    out: Annotated[Path | None, Option(help="A .onnx file. Default: LABEL.onnx in the run folder.")] = None,
    point: Annotated[bool, Option("--point", help="Add a second output: the point forecast.")] = False,
    plugin: PluginFiles = None,
) -> None:
    """Write a saved network as an ONNX file."""
    from crosscast import Run
    from crosscast.interface.export import file_name
    from crosscast.interface.outputs import Output, OutputKind
    from crosscast_onnx.exporting import choose_network, to_onnx

    # The protocol buffer's first two fields: ir_version, and producer_name.
    kind = OutputKind.marked("a network that Crosscast exported", rb"\x08.\x12\x09crosscast")
    predictor = choose_network(Run(folder, load_plugins(plugin or ())), model, seed)
    output = Output(out or folder / f"{file_name(predictor.job.model)}.onnx", kind, run=folder)
    content = to_onnx(predictor, point).SerializeToString()
    with output.writing() as draft:
        draft.write_bytes(content)
    print(output.path)
