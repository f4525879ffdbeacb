"""How often the rows come: as the settings spell it, or as their times show it."""

import re
from dataclasses import dataclass

import numpy as np

from crosscast.arrays import Ints
from crosscast.dataset.grid import DAY_TICKS, Stamps, Unit
from crosscast.errors import UserError
from crosscast.read.cells import distinct

SECOND = 1_000_000
WEEK = 7 * DAY_TICKS
MONTH = round(365.25 / 12 * DAY_TICKS)
TICKS = {"W": WEEK, "D": DAY_TICKS, "h": 3600 * SECOND, "min": 60 * SECOND, "s": SECOND, "ms": 1000, "us": 1}
WEEKDAYS = ["MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN"]
MONTHS = ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"]
ROUND_STEPS = np.array(
    [count * 1000 for count in (1, 2, 5, 10, 20, 50, 100, 200, 250, 500)]
    + [count * TICKS[unit] for unit in ("s", "min") for count in (1, 2, 3, 5, 6, 10, 15, 20, 30)]
    + [count * TICKS["h"] for count in (1, 2, 3, 4, 6, 8, 12, 24, 168)]
)
_SPELLINGS = {
    "us": "us",
    "ms": "milliseconds?",
    "s": "s|secs?|seconds?",
    "min": "t|mins?|minutes?",
    "h": "h|hrs?|hours?|hourly",
    "D": "d|days?|daily",
    "B": "b|business ?days?|business|weekdays?",
    "W": "w|weeks?|weekly",
    "M": "b?m[se]?|months?|monthly",
    "Q": "b?q[se]?|quarters?|quarterly",
    "Y": "b?[ya][se]?|years?|yearly|annual",
}


@dataclass(frozen=True)
class Frequency:
    unit: Unit
    size: int
    anchor: int = 0
    """For bins: the weekday, or the month of the year, that one starts on."""

    @property
    def ticks(self) -> int:
        return self.size * {"tick": 1, "business_day": DAY_TICKS}.get(self.unit, MONTH)


@dataclass(frozen=True)
class Spacing:
    """Pairs of neighbouring times within a series."""

    before: Stamps
    after: Stamps

    @classmethod
    def of(cls, times: Stamps, codes: Ints, series: Ints) -> "Spacing":
        """From a sample of the series, when there are many rows."""
        count = int(series.max()) + 1
        if count == 1:
            stamps = distinct(times)
            return cls(stamps[:-1], stamps[1:])
        if (stride := min(len(codes) // 50_000, count)) > 1:
            chosen = (np.arange(count) % stride == 0)[series]
            codes, series = codes[chosen], series[chosen]
        stamps = times[codes]
        order = np.lexsort((stamps.view(np.int64), series))
        stamps, series = stamps[order], series[order]
        pairs = (series[1:] == series[:-1]) & (stamps[1:] > stamps[:-1])
        if not pairs.any():
            return cls.of(times, codes, np.zeros(1, np.int32))
        return cls(stamps[:-1][pairs], stamps[1:][pairs])

    @property
    def gaps(self) -> Ints:
        return (self.after - self.before).view(np.int64)

    def is_finer_than(self, frequency: Frequency) -> bool:
        return len(self.before) > 0 and bool(np.mean(self.gaps < 0.75 * frequency.ticks) > 0.3)


def parse_frequency(text: str) -> Frequency:
    match = re.fullmatch(r"([1-9]\d{0,5})? ?([A-Za-z ]+?)(?:-([A-Za-z]{3}))?", text.strip())
    count, word, anchor = (int(match[1] or 1), match[2], (match[3] or "").upper()) if match else (0, "", "")
    spelled = (unit for unit, pattern in _SPELLINGS.items() if re.fullmatch(pattern, word.lower()))
    unit = "ms" if word == "ms" and text.strip() != word else next(spelled, None)
    if unit == "W" and anchor in ("", *WEEKDAYS):
        return Frequency("tick", count * WEEK, WEEKDAYS.index(anchor or "MON"))
    if unit in TICKS and not anchor:
        return Frequency("tick", count * TICKS[unit])
    if unit == "B" and not anchor:
        return Frequency("business_day", count)
    # 15m is minutes to some and months to others.
    if unit in ("M", "Q", "Y") and anchor in ("", *MONTHS) and not (word == "m" and count > 1):
        ends = word.upper().endswith("E")
        start = (MONTHS.index(anchor) + ends) % 12 if anchor else 0
        return Frequency("month_end" if ends else "month", count * {"M": 1, "Q": 3, "Y": 12}[unit], start)
    raise UserError(
        f'"{text}" is not a frequency. Use one like 15min, h, D, B, W, MS, ME, QS or YS.', "data.frequency"
    )


def commonest(values: Ints) -> int:
    kinds, counts = np.unique(values, return_counts=True)
    return int(kinds[counts.argmax()])


def infer_frequency(spacing: Spacing) -> Frequency | None:
    """None if the times keep to no rhythm."""
    gaps = spacing.gaps
    if not len(gaps):
        return None
    months = np.round(gaps / MONTH).astype(np.int64)
    monthly = (months > 0) & (np.abs(gaps - months * MONTH) < 5 * DAY_TICKS)
    in_weeks = len(gaps) > 1 and np.mean(gaps == commonest(gaps)) > 0.9 and commonest(gaps) % WEEK == 0
    if monthly.mean() >= 0.8 and not in_weeks:
        return Frequency("month", _common_step(months[monthly]) or 1)
    size = _common_step(gaps)
    rounded = int(ROUND_STEPS[np.abs(np.log(ROUND_STEPS / np.median(gaps))).argmin()])
    # Times that a spreadsheet has filled down lose a few milliseconds with each row.
    drifts = size and rounded >= TICKS["min"] and 0 < abs(size - rounded) < min(rounded / 5000, SECOND)
    if size is None or size < np.median(gaps) / 100 or drifts:
        size = rounded
        if np.mean(np.abs(gaps / size - 1) < (0.3 if size >= DAY_TICKS else 0.2)) < 0.6:
            if np.mean(gaps % DAY_TICKS == 0) < 0.8:
                return None
            size = DAY_TICKS
    days = np.concatenate([spacing.before, spacing.after]).astype("M8[D]")
    if size == DAY_TICKS and np.ptp(days) >= np.timedelta64(7, "D") and np.is_busday(days).all():
        return Frequency("business_day", 1)
    return Frequency("tick", size)


def _common_step(gaps: Ints) -> int | None:
    """The longest frequent gap that nearly all the others are multiples of."""
    sizes, counts = np.unique(gaps, return_counts=True)
    for least in (0.97, 0.8):
        for step in sizes[counts >= 0.05 * len(gaps)][::-1]:
            shorter = counts[(sizes < step) & (step % sizes == 0)].sum()
            if counts[sizes % step == 0].sum() >= least * len(gaps) and shorter <= 0.03 * len(gaps):
                return int(step)
    return None
