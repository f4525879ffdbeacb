"""`runexp export RUN`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from crosscast.errors import UserError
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
    from crosscast.interface.export import atomically, file_name
    from crosscast_onnx.exporting import choose_network, to_onnx

    # So that a slip cannot replace the data, the experiment or a file of the run.
    if out and out.exists() and out.suffix.lower() != ".onnx":
        raise UserError(f"{out} exists and is not a .onnx file, so it is not overwritten.")
    predictor = choose_network(Run(folder, load_plugins(plugin or ())), model, seed)
    content = to_onnx(predictor, point).SerializeToString()
    out = out or folder / f"{file_name(predictor.job.model)}.onnx"
    try:
        with atomically(out) as draft:
            draft.write_bytes(content)
    except OSError as error:
        raise UserError(f"cannot write {out}: {error.strerror}.") from None
    print(out)
