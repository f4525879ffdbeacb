"""Reads a column of times, whether they are typed, spelled out or held as numbers."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crosscast.arrays import Ints
from crosscast.dataset.grid import Stamps
from crosscast.read.cells import Column, encode, glimpse, mostly
from crosscast.read.headings import calendar_part, has_time_name, words
from crosscast.read.parse import numeric
from crosscast.read.parse.stamps import Spelled, read_stamps
from crosscast.read.table import Table

_NUMBER = re.compile(r"-?\d*[.,]?\d+([eE][-+]?\d+)?")
_NUMBER_IN_YEAR = {"week": r"\d\d?", "quarter": "[1-4]"}
_ONLY_CLOCK = re.compile(r"\d\d?(:\d\d|\.\d\d\.\d\d$|\s?[AaPp]\.?[Mm]|h\d\d)")

Kind = Literal["date", "number", "clock"]


@dataclass(frozen=True)
class Times:
    """The ways to read a table's times. Row `i` has the time `codes[i]` of each."""

    codes: Ints
    readings: dict[str, Spelled]
    timezone: str | None = None
    counted: bool = False
    """The column holds step numbers, which stand in `wall` as ticks."""

    @property
    def wall(self) -> Stamps:
        """Any one reading, for what they have in common."""
        return next(iter(self.readings.values())).wall


def read_column(column: Column, name: str, time_format: str | None, counted: bool = False) -> Times:
    codes, cells = encode(column)
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return _read_typed(codes, cells)
    with suppress(pa.ArrowInvalid):  # Arrow would write 202401310000.0 as 2.0240131e+11.
        cells = cells.cast(pa.int64()) if pa.types.is_floating(cells.type) else cells
    cells = pc.fill_null(cells.cast(pa.string()), "")
    in_weeks = time_format == numeric.WEEK_FORMAT
    if not (time_format or counted):
        cells = _with_period(cells, calendar_part(words(name).removeprefix("fiscal")))
    is_number = pc.match_substring_regex(cells, r"^\s*\d+([.,]\d+)?(e\+\d+)?\s*$")
    if (time_format and not in_weeks) or 2 * is_number.true_count < len(cells) or _is_spelled(cells):
        return Times(codes, read_stamps(cells, None if in_weeks else time_format))
    plain = pc.replace_substring(pc.utf8_trim_whitespace(pc.if_else(is_number, cells, None)), ",", ".")
    numbers = plain.cast(pa.float64()).to_numpy(zero_copy_only=False)
    # Large numbers are dates, if only in a spelling that needs `time_format`, unless the count starts small.
    small = (numbers < 1e5).any()
    if not (counted and small) and (
        spelled := (numeric.read_weeks if in_weeks else numeric.read_numbers)(numbers)
    ):
        return Times(codes, {"": spelled})
    steps = np.where((numbers % 1 == 0) & (numbers < 1e15) & (small or counted), numbers, np.nan)
    return Times(codes, {"": Spelled(steps.astype("M8[us]"))}, counted=True)


def _nearly_all(cells: pa.Array, pattern: str) -> bool:
    return 10 * pc.match_substring_regex(cells, pattern).true_count > 9 * len(cells)


def _with_period(cells: pa.Array, part: str | None) -> pa.Array:
    """Under the heading Week, 2024-05 is not May; nor is 2024-3 March under Quarter."""
    if number := _NUMBER_IN_YEAR.get(part or ""):
        for pattern in (rf"^((?:19|20)\d\d)[-/. ]?({number})$", rf"^({number})[-/. ]((?:19|20)\d\d)$"):
            if _nearly_all(cells, pattern):
                return pc.replace_substring_regex(cells, pattern, rf"\1 {str(part)[0]} \2")
    return cells


def _is_spelled(cells: pa.Array) -> bool:
    """2024.01 and 1.2024 only look like numbers. So does 090131, which needs a `time_format`."""
    if _nearly_all(cells, r"^\d\d(0[1-9]|1[0-2])[0-3]\d$"):
        return pc.starts_with(cells, "0").true_count > 0
    return _nearly_all(cells, r"^(\d{4}\.(0[1-9]|1[0-2])|(0?[1-9]|1[0-2])\.(19|20)\d\d)$")


def _read_typed(codes: Ints, cells: pa.Array) -> Times:
    zone = getattr(cells.type, "tz", None)
    instants = cells.cast(pa.timestamp("us", zone), safe=False).to_numpy(zero_copy_only=False)
    return Times(codes, {"": Spelled(instants, np.zeros(len(cells)) if zone else None)}, zone)


def time_kind(table: Table, name: str, time_format: str | None) -> Kind | None:
    column = table.columns[name]
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return "date"
    named = has_time_name(name) or calendar_part(name) in ("year", "week")
    is_first = name == next(iter(table.columns))
    # A wide table has thousands of columns that one cell rules out.
    if not (named or is_first) and len(column) and _NUMBER.fullmatch(table.cell(name, 0)):
        return None
    cells = glimpse(column, 40)
    # A fiscal year is more often a label beside the time.
    if not mostly(re.compile(r"(?!FY).*\d").match, cells, 0.49):
        return None
    if mostly(_ONLY_CLOCK.match, cells):
        return "clock"
    is_number = mostly(_NUMBER.fullmatch, cells)
    if is_number and not (named or (is_first and cells[0].isdecimal() and len(cells[0]) in (6, 8, 10, 13))):
        return None
    for each in dict.fromkeys([time_format, None]):
        times = read_column(pa.chunked_array([cells], pa.string()), name, each)
        if not times.counted and 2 * np.isnat(times.wall).sum() <= len(cells):
            return "number" if is_number and not each else "date"
    return None
