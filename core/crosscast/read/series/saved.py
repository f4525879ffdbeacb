"""What it takes to lay new rows over the dataset that a run has saved."""

import json
from dataclasses import replace

import numpy as np

from crosscast.arrays import Floats, Ints
from crosscast.dataset import Covariate, Dataset
from crosscast.experiment.schema import DataSettings
from crosscast.read.parse.labels import Key, renumber, series_name
from crosscast.read.parse.rows import Rows
from crosscast.read.series.timeline import Timeline


def saved_keys(saved: Dataset, settings: DataSettings) -> list[Key]:
    keys: list[Key] = list(zip(*saved.keys.values(), strict=True)) or [()] * len(saved.series)
    if not settings.wide:
        return keys
    return [(*key, column) for key, column in zip(keys, _wide_columns(saved, keys), strict=True)]


def _wide_columns(saved: Dataset, keys: list[Key]) -> list[str]:
    """The column that each series of a wide table came from."""
    if not saved.keys:
        return list(saved.series)
    tails = [name[len(series_name((*key, "x"))) - 1 :] for key, name in zip(keys, saved.series, strict=True)]
    return [json.loads(tail) if tail.startswith('"') else tail for tail in tails]


def after_saved(rows: Rows, timeline: Timeline, saved: Dataset, settings: DataSettings) -> Timeline:
    """Rows without times follow the last observation, unless they start with the saved history again."""
    numbers = {key: number for number, key in enumerate(saved_keys(saved, settings))}
    old = np.array([numbers.get(key, -1) for key in rows.keys])
    first, stop = saved.steps[saved.starts], saved.steps[saved.observed[1] - 1] + 1
    series, steps = old[rows.series], timeline.steps
    overlap = (series >= 0) & (steps >= first[series]) & (steps < stop[series])
    places = np.minimum((saved.starts - first)[series[overlap]] + steps[overlap], len(saved.steps) - 1)
    same = np.isclose(next(iter(rows.targets.values()))[overlap], saved.values[places, 0], equal_nan=True)
    if overlap.sum() == (stop - first)[old[old >= 0]].sum() and same.sum() >= 0.9 * len(same):
        return timeline
    return replace(timeline, steps=steps + np.where(old >= 0, stop[old], stop.max())[rows.series])


def keep_old(values: Floats, rows: Ints, old: Floats) -> None:
    new = values[rows]
    values[rows] = np.where(np.isnan(new), old, new)


def recoded(old: Covariate, categories: tuple[str, ...] | None) -> Floats:
    if old.categories is None or categories is None:
        return old.values
    lookup = np.append(renumber(old.categories, categories), np.nan)
    return lookup[np.nan_to_num(old.values, nan=-1).astype(np.int64)]
