"""Text as times: each cell is split into a date and a clock, which have few distinct values each."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crosscast.arrays import Floats, Ints
from crosscast.dataset.grid import Stamps
from crosscast.errors import UserError
from crosscast.read.cells import labels

ZONES = {"Z": 0, "UTC": 0, "GMT": 0, "BST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3}
ZONES |= {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "JST": 9}

_STAMP = r"^(?P<date>.*?)(?:(?:^|[\s,T_]+)(?P<clock>\d\d?(?::\d\d|\s?[AaPp]\.?[Mm]|\d{4}Z?$).*))?$"
_REWRITES = {
    r"^(\d{8})[ T_:](\d\d)(\d\d)$": r"\1 \2:\3",
    r"^(.+) (\d\d?:\d\d(?::\d\d)?(?: \S+)?) (\d{4})$": r"\1 \3 \2",
    r"^(\d\d?:\d\d(?::\d\d)?(?: ?[AP]M)?),? (\d.{5,})$": r"\2 \1",
}
"""Unusual places for the clock, and how to bring it behind the date."""
_SPAN = re.compile(r"^(\d\d?:\d\d(?::00)?)[-–](\d\d:\d\d)(?::00)?$")
_CLOCK = re.compile(
    r"(?P<hour>\d\d?)(?:[:.h]?(?P<minute>[0-5]\d)(?:[:.]?(?P<second>[0-5]\d(?:[.,]\d+)?))?)? ?"
    r"(?:(?P<half>[AP])\.?M\.?|UHR)? ?(?P<zone>[A-Z]{1,4})? ?"
    r"(?:(?P<sign>[-+])(?P<hours>0?\d|1[0-4]):?(?P<minutes>\d\d)?)?(?: [-–] .*|\[.*\]| UTC)?",
    re.I,
)


@dataclass(frozen=True)
class Split:
    """Cell `i` is the date `dates[codes[i]]`, and a clock."""

    codes: Ints
    dates: list[str]
    since_midnight: np.ndarray
    offsets: Floats | None
    """Seconds ahead of UTC, where a cell says so."""


def split_stamps(cells: pa.Array) -> Split:
    for pattern, usual in _REWRITES.items():
        if len(cells) and re.fullmatch(pattern, cells[0].as_py()):
            cells = pc.replace_substring_regex(cells, pattern, usual)
    parts = pc.extract_regex(pc.utf8_trim_whitespace(cells), _STAMP)
    date_codes, dates = labels(pc.struct_field(parts, "date"))
    clock_codes, clocks = labels(pc.struct_field(parts, "clock"))
    seconds, offsets = read_clocks([clock or "0" for clock in clocks])
    zones = None if np.isnan(offsets).all() else offsets[clock_codes]
    return Split(date_codes, dates, to_ticks(seconds)[clock_codes], zones)


def to_ticks(seconds: Floats) -> np.ndarray:
    return np.round(seconds * 1e6).astype("m8[us]")


def read_clocks(cells: Sequence[str]) -> tuple[Floats, Floats]:
    """Seconds since midnight, and seconds ahead of UTC; NaN where there are none."""
    seconds, offsets = np.full((2, len(cells)), np.nan)
    # In 08:00-09:00, 09:00-10:00 ... the second time moves with the first, as no offset would.
    ends = {match[2] for cell in cells if (match := _SPAN.fullmatch(cell))}
    are_spans = 2 * len(ends) > max(len(cells), 4) or any(end > "14:00" for end in ends)
    for index, cell in enumerate(_SPAN.sub(r"\1", cell) if are_spans else cell for cell in cells):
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


def read_pattern(cells: pa.Array, time_format: str) -> tuple[Stamps, Floats | None]:
    """The times by a strptime format, and their offsets if it has a zone."""
    zoned = "%z" in time_format or "%Z" in time_format
    try:
        texts = pc.utf8_trim_whitespace(cells).to_pandas()
        parsed = pd.to_datetime(texts, format=time_format, errors="coerce", utc=zoned)
    except (ValueError, re.error) as error:
        raise UserError(f'"{time_format}" is not a strptime format: {error}', "data.time_format") from error
    wall = parsed.dt.tz_localize(None).to_numpy("M8[us]")
    return wall, np.zeros(len(wall)) if zoned else None
