"""An experiment's `groups`: the series or times over which errors are also totalled."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from crosscast.arrays import Floats, Ints
from crosscast.dataset import Dataset
from crosscast.dataset.grid import WEEK_TICKS, occurring
from crosscast.dataset.names import columns_of, describing_columns, natural
from crosscast.errors import UserError, suggest
from crosscast.experiment.schema import Experiment
from crosscast.features.calendar import days_of, years_of
from crosscast.features.public_holidays import holiday_names
from crosscast.forecast.forecast import Forecast
from crosscast.forecast.scoring import Grouping, Score, Targets, score
from crosscast.metrics import Metric
from crosscast.metrics.builtin import mae
from crosscast.read.headings import match_name
from crosscast.read.sniff.gridding import MONDAY
from crosscast.read.sniff.opening_hours import within_hours

KEY, HOLIDAY, OTHER = "groups", "holiday", "other"


class Groups(NamedTuple):
    name: str
    labels: list[str]
    codes: Ints
    """The group of each series or, if `by_time`, of each row."""
    by_time: bool = False

    def scores(
        self, forecast: Forecast, targets: Targets, scores: Mapping[str, Score]
    ) -> dict[str, Floats | Ints]:
        """`n` and each metric, for each label. Aggregates repeat their members, and are left out."""
        data, count = targets.data, len(self.labels)
        own = targets.series < len(data.series) - len(data.members)
        if not self.by_time:
            return by_series_group(np.where(own, self.codes[targets.series], -1), count, targets, scores)
        by = Grouping(count, lambda origins: self.codes[data.ahead(origins, forecast.horizon)])
        metrics: dict[str, Metric] = {"n": mae} | {name: each.metric for name, each in scores.items()}
        found = {name: each.select(own) for name, each in score(forecast, targets, metrics, by).items()}
        counts = found.pop("n").counts.sum(axis=(0, 2)).astype(int)
        return {"n": counts} | {name: each.by_group for name, each in found.items()}


def by_series_group(
    codes: Ints, count: int, targets: Targets, scores: Mapping[str, Score]
) -> dict[str, Floats | Ints]:
    """`codes` has the group of each of the targets' series, or -1."""
    counts = np.bincount(codes + 1, targets.counts.sum(axis=(1, 2)), count + 1)[1:].astype(int)
    return {"n": counts} | {name: each.by_series_group(codes, count) for name, each in scores.items()}


def groups_of(experiment: Experiment, data: Dataset) -> Iterator[Groups]:
    columns = describing_columns(data)
    for entry in experiment.groups:
        if isinstance(entry, dict):
            yield from (_by_hours(data, name, hours) for name, hours in entry.items())
        elif column := match_name(entry, columns):
            values = columns_of(data, [column])[column]
            labels = sorted(set(values), key=lambda each: natural((each,)))
            numbers = {label: number for number, label in enumerate(labels)}
            yield Groups(column, labels, np.array([numbers[each] for each in values]))
        elif entry.casefold() in (HOLIDAY, f"{HOLIDAY}s"):
            yield _by_holiday(data, experiment.features.holidays)
        else:
            try:
                yield _by_hours(data, entry, [entry])
            except UserError as error:
                problem = f'"{entry}" is no column of data.series or data.static, and {error.message}'
                raise UserError(f"{problem} {suggest(entry, [*columns, HOLIDAY])}", KEY) from None


def _by_hours(data: Dataset, name: str, hours: list[str]) -> Groups:
    grid, (steps, places) = data.grid, occurring(data.steps)
    if grid.unit != "tick" or grid.size >= WEEK_TICKS:
        raise UserError(f"days and hours need steps shorter than a week; these are {grid.frequency}.", KEY)
    inside = within_hours((grid.local(steps).view(np.int64) - MONDAY) % WEEK_TICKS, grid, hours, KEY)
    return Groups(name, [name, OTHER], np.where(inside, 0, 1)[places], by_time=True)


def _by_holiday(data: Dataset, place: str) -> Groups:
    """A step with several holidays counts under its last."""
    if place == "none" or not data.grid.seconds:
        raise UserError("errors by holiday need dated rows and features.holidays, such as GB-ENG.", KEY)
    steps, places = occurring(data.steps)
    begin, end = days_of(data.grid, steps)
    names, codes = holiday_names(place, years_of(begin, end)), np.zeros(len(steps), int)
    labels = [OTHER, *dict.fromkeys(names.values())]
    for day, name in names.items():
        codes[(begin <= np.datetime64(day)) & (np.datetime64(day) < end)] = labels.index(name)
    return Groups(HOLIDAY, labels, codes[places], by_time=True)
