"""Checking the sizes that a model takes as options."""

MOST_LAYERS = 1_000


def require_positive(**sizes: int | None) -> None:
    """Refuse a size below 1, by the name the user gave it. None stands for a size still to be chosen."""
    for name, size in sizes.items():
        if size is not None and size < 1:
            raise ValueError(f"{name} must be at least 1, not {size}")
        if size is not None and name in ("layers", "blocks") and size > MOST_LAYERS:
            raise ValueError(f"{name} must be at most {MOST_LAYERS:,}, not {size:,}")
