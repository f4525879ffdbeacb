"""Finds the files, and has each read by the plugin for its suffix."""

from collections.abc import Iterable
from glob import glob
from pathlib import Path

import pandas as pd

from crosscast.errors import UserError, suggest
from crosscast.experiment.schema import DataSettings
from crosscast.plugins import Plugins
from crosscast.read.files.frame import from_frame
from crosscast.read.table import Table, with_rows


def load_tables(
    settings: DataSettings, plugins: Plugins, frame: pd.DataFrame | None = None, whole: bool = False
) -> list[Table]:
    """Those that have rows. `frame` takes the place of the source; `whole` loads columns with no role too."""
    if frame is not None:
        return with_rows([from_frame(frame)])
    loading = settings.model_copy(update={"time": False}) if whole else settings
    return with_rows([load_table(path, loading, plugins) for path in find_files(settings.path)])


def find_files(patterns: Iterable[str]) -> list[Path]:
    paths: list[Path] = []
    for pattern in patterns:
        path = Path(pattern)
        found = [path] if path.exists() else _matches(path)
        if not found:
            near = suggest(path.name, (each.name for each in path.parent.glob("*") if each.is_file()))
            raise UserError(f'no file "{pattern}". {near}'.strip(), "data.path")
        if found == [path] and path.is_dir():
            raise UserError(
                f'"{pattern}" is a folder. Name a file, or several: {path / "*.csv"}', "data.path"
            )
        paths += found
    if not paths:
        raise UserError("name the file to read.", "data.path")
    return list(dict.fromkeys(paths))


def _matches(pattern: Path) -> list[Path]:
    # The folders that exist are taken literally, since their names may hold [ and ].
    folder = next((parent for parent in pattern.parents if parent.is_dir()), Path())
    names = glob(str(pattern.relative_to(folder)), root_dir=folder, recursive=True)  # noqa: PTH207
    paths = (folder / name for name in sorted(names))
    return [path for path in paths if path.is_file() and not path.name.startswith("~$")]


def load_table(path: Path, settings: DataSettings, plugins: Plugins) -> Table:
    readers = plugins["reader"]
    suffix = path.suffix.lower()
    reader = readers.get(suffix if suffix in readers.offers else ".csv", "data.path")
    try:
        found = reader(path, settings)
    except UserError:
        raise
    except Exception as error:
        # Each library, and each plugin, has its own exceptions for a damaged file.
        raise UserError(f"{path.name} could not be read: {error}", "data.path") from error
    return found if isinstance(found, Table) else from_frame(found, path.name)
