"""What a user should know about the rows that a forecast rests on."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from crosscast.arrays import Ints, ranges
from crosscast.dataset import Dataset
from crosscast.dataset.ends import Outlook
from crosscast.errors import some
from crosscast.features.encoding import Encoding
from crosscast.features.outliers import CONFIRMING_ROWS
from crosscast.features.screening import SPIKES, SUSPECT, ScreenedData
from crosscast.features.spec import Features
from crosscast.models.recipe import Recipe
from crosscast.models.running import reads_windows

SUMMARIES = {
    "spike": "A spike was left out of",
    "level_change": "The forecast follows a new level in",
    "stuck": "A value has stopped moving in",
    "outside_forecast": "A value is far outside its forecast in",
    "out_of_range": "An input is far outside what training saw in",
    "part_step": "A step that its rows cover only in part was left out of",
    "stale": "The forecast bridges missing steps at the end of",
    "ended": "There is no forecast for the ended series",
}
ADVICE = {"ended": " With `split.by: series`, each series is forecast from its own end."}


class Alert(NamedTuple):
    series: str
    step: int
    kind: str
    detail: str


def forecast_alerts(
    data: ScreenedData,
    outlook: Outlook,
    since: Ints,
    horizon: int,
    recipes: Sequence[Recipe],
    learnt: Dataset,
    rows: tuple[Ints, Ints],
) -> list[Alert]:
    """For the outlook's forecasts, by models that learnt from `rows` of `learnt`.

    Earlier spikes and part steps are listed from row `since` of each series on.
    """
    alerts, origins = [*end_alerts(outlook), *_part_alerts(outlook.data, since)], outlook.latest
    if not any(each.features.outliers for each in recipes):
        return alerts
    series = data.raw.series_of(origins)
    first, stop = data.raw.starts.copy(), data.raw.starts.copy()
    first[series] = np.maximum(first[series], origins + 1 - CONFIRMING_ROWS)
    stop[series] = outlook.origins + 1 + horizon
    alerts += list(_history_alerts(data, origins, since[series]))
    return alerts + list(range_alerts(learnt, rows, data.raw, (first, stop), recipes))


def end_alerts(outlook: Outlook) -> Iterator[Alert]:
    """For the series whose values stop before the forecast begins."""
    data, passed = outlook.data, ranges(outlook.latest + 1, outlook.origins + 1)
    lacking = data.series_of(passed[~data.is_closed(passed)])
    stale = outlook.latest[np.isin(data.series_of(outlook.latest), lacking)]
    for kind, rows in ("stale", stale), ("ended", outlook.ended):
        for series, step in zip(data.series_of(rows).tolist(), data.steps[rows].tolist(), strict=True):
            missing = outlook.step - step
            detail = f"the values stop, {missing:,} step{'s' * (missing > 1)} before the forecast's origin"
            yield Alert(data.series[series], step, kind, detail)


def _part_alerts(data: Dataset, since: Ints) -> Iterator[Alert]:
    places = {name: place for place, name in enumerate(data.series)} if data.bins else {}
    for name, step in data.bins.parts if data.bins else ():
        if (place := places.get(name)) is not None:
            rows = slice(data.starts[place], data.stops[place])
            is_new = since[place] == rows.start or step > data.steps[since[place] - 1]
            # New rows may have completed it.
            if is_new and np.isnan(data.values[rows][data.steps[rows] == step]).any(axis=1).all():
                yield Alert(name, step, "part_step", "some of its rows are missing")


def _history_alerts(data: ScreenedData, origins: Ints, since: Ints) -> Iterator[Alert]:
    raw, rows = data.raw, ranges(np.minimum(since, origins), origins + 1)

    def alert(row: int, target: int, kind: str, detail: str) -> Alert:
        said = detail.format(name=raw.targets[target], value=f"{raw.values[row, target]:,.6g}")
        return Alert(raw.series[raw.series_of(np.array([row]))[0]], int(raw.steps[row]), kind, said)

    last = origins[np.searchsorted(origins, rows)]
    spikes = (
        data.marks[rows] & (data.active[last] & np.where(rows == last, SPIKES | SUSPECT, SPIKES))[:, None]
    )
    spikes[last - rows < np.abs(data.level_change[last]).max(axis=1)] = 0  # they began a new level
    for place, target in np.argwhere(spikes):
        yield alert(rows[place], target, "spike", "{name} is {value}, far from the rows before it")
    for place, target in np.argwhere(data.level_change[origins]):
        age = int(data.level_change[origins[place], target])
        detail = "{name} " + ("rose" if age > 0 else "fell") + " to a new level, starting at {value}"
        yield alert(origins[place] + 1 - abs(age), target, "level_change", detail)
    for place, target in np.argwhere(data.stuck[origins]):
        yield alert(origins[place], target, "stuck", "{name} has stopped moving, at {value}")


def range_alerts(
    learnt: Dataset,
    rows: tuple[Ints, Ints],
    data: Dataset,
    read: tuple[Ints, Ints],
    recipes: Sequence[Recipe],
) -> Iterator[Alert]:
    """Where the `read` rows of each series of `data` leave the range of those `rows` of `learnt`."""
    limited = [
        each for recipe in recipes for each in recipe.tree() if each.features.outliers and _has_windows(each)
    ]
    if not limited:
        return
    inputs = dict.fromkeys(
        each for recipe in limited for each in recipe.features.inputs if each.role != "static"
    )
    features = Features(outliers=True, inputs=tuple(inputs))
    encoding = Encoding.fit(learnt, features, *rows, pooled=not all(each.per_series for each in limited))
    places = {name: place for place, name in enumerate(learnt.series) if rows[1][place] > rows[0][place]}
    known = np.flatnonzero([name in places for name in data.series])
    known = known[read[1][known] > read[0][known]]
    if not len(known):
        return
    own = data.slices(known, read[0][known], read[1][known])
    encoding = encoding.select(np.array([places[name] for name in own.series]))
    for name, (values, outside) in encoding.out_of_range(own).items():
        for row in np.flatnonzero(outside)[np.unique(own.owners[outside], return_index=True)[1]]:
            detail = f"{name} is {values[row]:,.6g}, beyond the range that was learnt from"
            yield Alert(own.series[own.series_of(row)], int(own.steps[row]), "out_of_range", detail)


def _has_windows(recipe: Recipe) -> bool:
    return not recipe.members and reads_windows(recipe.model)


def summaries(alerts: Sequence[Alert], data: Dataset) -> Iterator[str]:
    """A sentence for each kind, with its latest example."""
    by_kind = defaultdict(list)
    for each in alerts:
        by_kind[each.kind].append(each)
    for kind, own in by_kind.items():
        names, latest = (
            some(f'"{name}"' for name in dict.fromkeys(each.series for each in own)),
            max(own, key=lambda each: each.step),
        )
        time = data.grid.times(np.array([latest.step])).astype(str)[0]
        example = f"at {time}, {latest.detail}" + f" (the latest of {len(own):,})" * (len(own) > 1)
        yield f"{SUMMARIES[kind]} {names}: {example}.{ADVICE.get(kind, '')}"
