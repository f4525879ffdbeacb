"""Resolves `scope: joint`: the order of the series in a batch, and their links."""

from crosscast.dataset import Dataset
from crosscast.dataset.panel import step_range
from crosscast.errors import UserError

MOST_SERIES, MOST_ROWS = 10_000, 50_000_000


def joint_series(data: Dataset) -> tuple[str, ...]:
    """By name, so that the order of a file's rows or columns does not matter."""
    key, count = "training.scope", len(data.series)
    if data.skips_steps:
        raise UserError("a joint model needs all series on the same steps. Remove `gaps: ignore`.", key)
    if count > MOST_SERIES:
        raise UserError(f"a joint model takes up to {MOST_SERIES:,} series, not {count:,}.", key)
    if count * (steps := len(step_range(data))) > MOST_ROWS:
        problem = f"a joint model takes up to {MOST_ROWS:,} rows, not {count:,} series over {steps:,} steps"
        raise UserError(f"{problem}. Keep fewer with data.start.", key)
    return tuple(sorted(data.series))


def links_among(series: tuple[str, ...], data: Dataset) -> tuple[tuple[int, int, float], ...]:
    places = {name: place for place, name in enumerate(series)}
    kept = (each for each in data.links if each[0] in places and each[1] in places)
    return tuple(sorted((places[source], places[target], weight) for source, target, weight in kept))
