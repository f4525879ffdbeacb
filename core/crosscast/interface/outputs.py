"""For a command that writes to a path that the user names."""

from crosscast.store.outputs import Output, OutputKind, check_folder

__all__ = ["Output", "OutputKind", "check_folder"]
