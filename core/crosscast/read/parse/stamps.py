"""Text as times: each cell is split into a date and a clock, which have few distinct values each."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crosscast.arrays import Floats
from crosscast.dataset.grid import Stamps
from crosscast.errors import UserError
from crosscast.read.cells import labels
from crosscast.read.parse.dates import read_dates

ZONES = {"Z": 0, "UTC": 0, "GMT": 0, "BST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3}
ZONES |= {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "JST": 9}

_STAMP = r"^(?P<date>.*?)(?:(?:^|[\s,T_]+)(?P<clock>\d\d?(?::\d\d|\s?[AaPp]\.?[Mm]|\d{4}Z?$).*))?$"
_REWRITES = {
    r"^(\d{8})[ T_:](\d\d)(\d\d)$": r"\1 \2:\3",
    r"^(.+) (\d\d?:\d\d(?::\d\d)?(?: \S+)?) (\d{4})$": r"\1 \3 \2",
    r"^(\d\d?:\d\d(?::\d\d)?(?: ?[AP]M)?),? (\d.{5,})$": r"\2 \1",
}
"""Unusual places for the clock, and how to bring it behind the date."""
_CLOCK = re.compile(
    r"(?P<hour>\d\d?)(?:[:.h]?(?P<minute>[0-5]\d)(?:[:.]?(?P<second>[0-5]\d(?:[.,]\d+)?))?)? ?"
    r"(?:(?P<half>[AP])\.?M\.?|UHR)? ?(?P<zone>[A-Z]{1,4})? ?"
    r"(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?(?: [-–] .*|\[.*\]| UTC)?",
    re.I,
)
_ORDERS = {
    order: rf"{pattern}([ T]%[HI]:%M(:%S(\.%f)?)?( ?%[pz])*)?"
    for order, pattern in {"dmy": r"%d\W%m\W%[Yy]", "mdy": r"%m\W%d\W%[Yy]", "ymd": r"%y\W%m\W%d"}.items()
}


@dataclass(frozen=True)
class Spelled:
    """One reading of some cells."""

    wall: Stamps
    """NaT where a cell does not fit."""
    offsets: Floats | None = None
    """Seconds ahead of UTC, where a cell says so."""
    time_format: str | None = None
    """What it takes to read a few more such cells in the same way, if they would not show it."""


def read_stamps(cells: pa.Array, time_format: str | None = None) -> dict[str, Spelled]:
    """The readings that fit the most cells, by order: "dmy", "mdy", "ymd", or "" when there is no doubt."""
    if time_format:
        return {"": _read_with_format(cells, time_format)}
    with suppress(pa.ArrowException):
        wall = cells.cast(pa.timestamp("us"))
        return {"": Spelled(wall.to_numpy(zero_copy_only=False))}
    return _read_spelled(cells, None)


def _read_spelled(cells: pa.Array, orders: list[str] | None) -> dict[str, Spelled]:
    for pattern, usual in _REWRITES.items():
        if len(cells) and re.fullmatch(pattern, cells[0].as_py()):
            cells = pc.replace_substring_regex(cells, pattern, usual)
    parts = pc.extract_regex(pc.utf8_trim_whitespace(cells), _STAMP)
    date_codes, dates = labels(pc.struct_field(parts, "date"))
    clock_codes, clocks = labels(pc.struct_field(parts, "clock"))
    seconds, offsets = read_clocks([clock or "0" for clock in clocks])
    since_midnight = to_ticks(seconds)[clock_codes]
    zones = None if np.isnan(offsets).all() else offsets[clock_codes]
    return {
        order: Spelled(days[date_codes] + since_midnight, zones)
        for order, days in read_dates(dates, orders).items()
    }


def to_ticks(seconds: Floats) -> np.ndarray:
    return np.round(seconds * 1e6).astype("m8[us]")


def read_clocks(cells: Sequence[str]) -> tuple[Floats, Floats]:
    """Seconds since midnight, and seconds ahead of UTC; NaN where there are none."""
    seconds, offsets = np.full((2, len(cells)), np.nan)
    for index, cell in enumerate(cells):
        match = _CLOCK.fullmatch(unicodedata.normalize("NFKC", cell))
        if not match or int(match["hour"]) > 24 or (match["zone"] or "Z").upper() not in ZONES:
            continue
        hour = int(match["hour"])
        if match["half"]:
            hour = hour % 12 + 12 * (match["half"] in "Pp")
        second = float((match["second"] or "0").replace(",", "."))
        seconds[index] = hour * 3600 + int(match["minute"] or 0) * 60 + second
        if match["sign"]:
            offsets[index] = (
                int(f"{match['sign']}1") * (int(match["hours"]) * 60 + int(match["minutes"] or 0)) * 60
            )
        elif match["zone"]:
            offsets[index] = ZONES[match["zone"].upper()] * 3600
    return seconds, offsets


def _read_with_format(cells: pa.Array, time_format: str) -> Spelled:
    """A format of day, month and year gives only their order: any separator and any clock will do."""
    order = next((order for order, pattern in _ORDERS.items() if re.fullmatch(pattern, time_format)), None)
    if order:
        return _read_spelled(cells, [order])[order]
    zoned = "%z" in time_format or "%Z" in time_format
    # pandas would lose each cell's own offset.
    if zoned and (usual := read_stamps(cells).get("")) and not np.isnat(usual.wall).all():
        return usual
    try:
        texts = pc.utf8_trim_whitespace(cells).to_pandas()
        parsed = pd.to_datetime(texts, format=time_format, errors="coerce", utc=zoned)
    except (ValueError, re.error) as error:
        raise UserError(f'"{time_format}" is not a strptime format: {error}', "data.time_format") from error
    wall = parsed.dt.tz_localize(None).to_numpy("M8[us]")
    return Spelled(wall, np.zeros(len(wall)) if zoned else None)
