"""Lets a process finish its work when the reader of its output, such as `head`, has gone."""

import errno
import io
import sys
from typing import Any

CLOSED_PIPE = errno.EINVAL if sys.platform == "win32" else errno.EPIPE


class _Pipe(io.FileIO):
    def write(self, content: Any) -> int:
        try:
            return super().write(content)
        except OSError as error:
            if error.errno != CLOSED_PIPE:
                raise
            return len(content)


def ignore_closed_pipes() -> None:
    """From now on, what is printed to a closed pipe is dropped, whichever library prints it."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if isinstance(stream, io.TextIOWrapper) and not stream.isatty():
            stream.flush()
            pipe = io.BufferedWriter(_Pipe(stream.fileno(), "w", closefd=False))
            by_line = stream.line_buffering or stream.write_through
            setattr(sys, name, io.TextIOWrapper(pipe, stream.encoding, stream.errors, line_buffering=by_line))
