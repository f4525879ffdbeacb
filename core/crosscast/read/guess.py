"""First settings for a file that has no experiment yet."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from crosscast.arrays import Ints
from crosscast.errors import UserError
from crosscast.experiment.schema import DataSettings
from crosscast.plugins import Plugins
from crosscast.read.cells import encode, is_missing, labels, sample, words
from crosscast.read.columns import find_column, match_name, measurements
from crosscast.read.layout import NoHeaderError
from crosscast.read.markers import MarkerError
from crosscast.read.reading import Reading, load_tables, read_dataset
from crosscast.read.table import Table
from crosscast.read.time_search import could_be_time, find_time_columns

_TARGET_WORDS = (
    "y|target",
    "sales|demand|sold|flow|volume|quantity|qty|units|load|consumption|passengers|orders|visits|umsatz|menge",
    "value|count|cnt|total|revenue|amount|close|power|energy|pollution|pm2|ot",
    "temp|temperature|tmax|price|speed",
)
_ADDS_UP = re.compile(rf"\b({_TARGET_WORDS[1]}|count|cnt|total|revenue|amount)\b")
_ID = re.compile(
    r"\b(id|code|key|no|number|sku|store|shop|item|product|dept|site|station|sensor|meter|series|region|type)$"
)
MOST_SERIES_COLUMNS = 4


@dataclass(frozen=True)
class Guess:
    found: dict[str, Any]
    """The keys of `data` that the file needs."""
    reading: Reading
    others: list[str]
    """The columns that have no role yet."""


def guess_settings(given: DataSettings, plugins: Plugins) -> Guess:
    """What `given` sets is kept. Its target is `all` if that is to be guessed."""
    found = given.model_dump(exclude_unset=True)
    everything = given.model_copy(update={"target": ["all"]})
    try:
        table = load_tables(everything, plugins, None, [])[0]
    except NoHeaderError as error:
        found["columns"] = [f"column_{position + 1}" for position in range(error.width)]
        table = load_tables(everything.model_copy(update={"columns": found["columns"]}), plugins, None, [])[0]
    if given.target != ["all"]:
        names = [match_name(name, table.columns) for name in given.target]
        # Where the times run across the top, the target's name is the user's to choose.
        table = table if all(names) else load_tables(given.model_copy(update=found), plugins, None, [])[0]
        found["target"] = [find_column(table, name, "target") for name in given.target]
    free = [name for name in table.columns if name not in found["target"]]
    if given.time is None:
        found["time"] = _time(table, free, given.time_format) or False
    time = [find_column(table, name, "time") for name in found["time"] or ()]
    free = [name for name in free if name not in time]
    numbers = measurements(table, free)
    if given.target == ["all"] and not given.wide:
        found |= _target(table, numbers)
    free = [name for name in free if name not in found["target"] and not found.get("wide")]
    if "series" not in found and time:
        found["series"] = _series(table, time, free, numbers)
    reading = _read_with_repairs(found, plugins)
    return Guess(found, reading, [name for name in free if name not in found.get("series", ())])


def _time(table: Table, names: list[str], time_format: str | None) -> list[str]:
    try:
        return find_time_columns(table, names, time_format)
    except UserError:
        return [next(name for name in names if could_be_time(table, name, time_format))]


def _target(table: Table, numbers: list[str]) -> dict[str, Any]:
    if not numbers:
        raise UserError(f"{table.name} has no column of numbers to forecast. Name one with --target.")
    if len(numbers) > 2 and all(map(str.isdecimal, numbers)):
        return {"target": ["all"], "wide": True}

    def rank(name: str) -> tuple[bool, ...]:
        codes, cells = labels(sample(table.columns[name]))
        filled = np.mean(~np.array(list(map(is_missing, cells)))[codes])
        text = words(name)
        named = (bool(re.search(rf"\b({pattern})\b", text)) for pattern in _TARGET_WORDS)
        return (
            len(cells) > 1,
            not _ID.search(text) and not re.search(r"\b(date|period)\b", text),
            filled > 0.5,
            *named,
            len(cells) > min(20, len(codes) / 4),
        )

    return {"target": [max(numbers, key=rank)]}


def _combine(first: Ints, second: Ints) -> Ints:
    return pd.factorize(first.astype(np.int64) * (second.max() + 1) + second)[0]


def _series(table: Table, time: list[str], names: list[str], numbers: list[str]) -> list[str]:
    """The few columns that tell apart the rows of each time."""
    rows = len(table)
    pairs: Ints = np.zeros(rows, np.int64)
    for name in time:
        pairs = _combine(pairs, encode(table.columns[name])[0])
    times, series = pairs.max() + 1, np.zeros_like(pairs)
    if times > 0.75 * rows:
        return []
    named = {name: name not in numbers or bool(_ID.search(words(name))) for name in names}
    codes = {name: encode(table.columns[name])[0] for name in names}
    chosen: list[str] = []
    while len(chosen) < MOST_SERIES_COLUMNS and pairs.max() + 1 < 0.99 * rows:
        options = []
        for position, (name, each) in enumerate(codes.items()):
            count = _combine(series, each).max() + 1
            told = _combine(pairs, each).max() + 1 if 4 * count <= rows else 0
            # A measurement tells rows apart too, but into "series" that are nearly all gaps.
            if told > 1.1 * (pairs.max() + 1) and told / (count * times) > (0.05 if named[name] else 0.7):
                options.append((named[name], round(told / rows, 2), -count, -position, name))
        if not options:
            break
        chosen.append(max(options)[-1])
        pairs, series = _combine(pairs, codes[chosen[-1]]), _combine(series, codes[chosen[-1]])
    return chosen if pairs.max() + 1 > 0.9 * rows else []


def _read_with_repairs(found: dict[str, Any], plugins: Plugins) -> Reading:
    """Adds to `found` the markers and the binning that the file turns out to need."""
    while True:
        try:
            return read_dataset(DataSettings(**found), plugins)
        except MarkerError as error:
            if error.marker in found.setdefault("missing", []):
                raise
            found["missing"].append(error.marker)
        except UserError as error:
            irregular = error.key == "data.frequency" and "frequency" not in found and found["time"]
            if "aggregate" in found or not (irregular or error.key == "data.aggregate"):
                raise
            adds_up = _ADDS_UP.search(words(found["target"][0]))
            found |= (
                {"aggregate": "sum", "gaps": found.get("gaps", "zero")} if adds_up else {"aggregate": "mean"}
            )
            found |= {"frequency": "D" if adds_up else "h"} if irregular else {}
