"""Where in an author's own code an error arose."""

import traceback

LIBRARIES = (
    "crosscast crosscast_torch crosscast_tensorflow torch tensorflow keras jax numpy functools contextlib"
)


def authors_line(error: Exception) -> str | None:
    """The deepest "file:line" outside the core, the backends and their libraries."""
    places = [
        f"{frame.f_globals.get('__file__', frame.f_code.co_filename)}:{line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0] not in LIBRARIES.split()
    ]
    return places[-1] if places else None
