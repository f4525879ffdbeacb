"""For a plugin's command. It imports neither NumPy nor pandas, since `runexp --help` loads every command."""

from crosscast.cli.options import (
    Assignments,
    DataFiles,
    ExperimentFile,
    PluginFiles,
    Quiet,
    RunFolder,
    open_experiment,
)
from crosscast.cli.progress import progress_bars
from crosscast.plugins.local import load_plugins

__all__ = [
    "Assignments",
    "DataFiles",
    "ExperimentFile",
    "PluginFiles",
    "Quiet",
    "RunFolder",
    "load_plugins",
    "open_experiment",
    "progress_bars",
]
