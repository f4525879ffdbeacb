"""Column names: how they are matched to the settings, and what they say about a column."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache

import numpy as np

from crosscast.dataset import Role
from crosscast.experiment.schema import DataSettings
from crosscast.read.cells import TOTAL, is_date, month_number, tidy

COVARIATES: tuple[Role, ...] = ("past", "future", "static")
ROLES = ("target", "time", "series", *COVARIATES)
WIDE_TARGET = "value"
THINGS = (
    "site|station|sensor|detector|meter|device|store|shop|branch|dept|sku|item|product|customer|account|series"
    "|region|country|city|location|road|ticker|symbol|filiale|standort|zähler"
)
"""Words for what a series may belong to."""
ID_WORDS = "id|code|key|no|nr|number"
PARTS = {
    "year": "year|yr|yyyy|yy|jahr|année|annee|año|ano|anno|年|年份",
    "month": "month|mon|mo|mm|mnth|monat|mois|mes|mese|月|月份",
    "day": "day|dy|dd|dayofmonth|tag|jour|día|dia|giorno|日",
    "day_of_year": "doy|dayofyear|yday|jday",
    "hour": "hour|hr|hh|he|hourending|hourofday|stunde|heure|hora|时",
    "minute": "minute|min|mn|mi",
    "second": "second|sec|ss",
    "quarter": "(year)?(quarter|qtr|quartal)",
    "week": "(year|epi|mmwr|fiscal|retail)?(week|wk)(ofyear|number|num|no|id)?|yyyyww|kw",
    "period": "(time|settlement|trading)?(period|interval|slot)",
}
_PART = re.compile("#*(?:calendar|iso)?(?:{})".format("|".join(f"(?P<{p}>{n})" for p, n in PARTS.items())))
_TIME_WORD = re.compile(
    r"\b(date|time|datetime|timestamp|stamp|epoch|unix|period|year|month|week|day|quarter|year(month|week)"
    r"|yyyymm(dd)?|ds|dt|ts|t|step|datum|zeit|zeitstempel|jahr|monat|fecha|data|jour|mois)\b|日期|时间|年月"
)
_NUMBERED = re.compile(r"(?:[dmtvw]|day|wk|week|month|period)[ _]?(\d{1,6})", re.I)


@lru_cache(1 << 16)
def fold(name: str) -> str:
    """A column name without its case, spacing and width."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", tidy(name)).casefold()).lstrip("'")


def words(name: str) -> str:
    """A column name as lower-case words: orderDate and ORDER_DATE are "order date"."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).casefold()


def unique_names(headings: Iterable[str]) -> list[str]:
    """Headings on one line each; blank and repeated ones get their position."""
    names: dict[str, None] = {}
    for position, heading in enumerate(headings, 1):
        name = " ".join(tidy(heading).splitlines()) or f"column {position}"
        names[f"{name} (column {position})" if name in names else name] = None
    return list(names)


def named_columns(settings: DataSettings) -> Iterator[tuple[str, str]]:
    """Each role with each name that is given for it."""
    return ((role, name) for role in ROLES for name in getattr(settings, role) or ())


def match_name(name: str, names: Collection[str]) -> str | None:
    """The one column of this name, allowing for case, spaces and punctuation."""
    if name in names:
        return name
    for simplify in (fold, lambda text: re.sub(r"\W", "", fold(text))):
        wanted = simplify(name)
        if matches := [each for each in names if simplify(each) == wanted]:
            return matches[0] if len(matches) == 1 and wanted else None
    return None


def takes_all(settings: DataSettings, names: Collection[str]) -> bool:
    return settings.target == ["all"] and (settings.wide or "all" not in names)


def calendar_part(name: str) -> str | None:
    match = _PART.fullmatch(fold(name).replace("-", ""))
    return match.lastgroup if match else None


def calendar_parts(names: Sequence[str]) -> dict[str, str]:
    """The first column for each part. A fiscal year counts only beside weeks, whose numbering places it."""
    parts = {part: name for name in reversed(names) if (part := calendar_part(name))}
    fiscal = [name for name in names if re.fullmatch("(fiscal|retail|epi|mmwr)(year|yr)|fy", fold(name))]
    return {"year": fiscal[0]} | parts if fiscal and "week" in parts else parts


def has_time_name(name: str) -> bool:
    return bool(_TIME_WORD.search(words(name)))


def dates_across(headings: Collection[str]) -> dict[str, str]:
    """The headings that are dates or a run of years or months, if most are, each with the time it names."""
    dated = {each: each.removeprefix("X") for each in headings if is_date(each.removeprefix("X"))}
    dated = {each: time for each, time in dated.items() if not TOTAL.search(each)}
    # A plan by months often has a subtotal after each quarter.
    finer = {each: time for each, time in dated.items() if not re.search(r"Q\d|H[12]|YTD", each)}
    runs = ([each for each in headings if re.fullmatch(rf"(19|20)\d{{{n}}}", each)] for n in (2, 4, 6))
    counted = next((run for run in runs if len(run) > 1 and counts_by_one(run)), [])
    return _if_most((finer if len(finer) > 1 else dated) or {each: each for each in counted}, headings, 4)


def steps_across(headings: Collection[str]) -> dict[str, str]:
    """The same for numbered steps, such as d_1, d_2 ... or Week 1, Week 2 ..."""
    steps = {each: match[1] for each in headings if (match := _NUMBERED.fullmatch(each))}
    return _if_most(steps if len(steps) > 1 and counts_by_one(steps.values()) else {}, headings, 10)


def parts_across(headings: Collection[str]) -> tuple[str, dict[str, str]]:
    """The same for the months or quarters of a year, or the times of a day, with which of them they are."""
    months = {each: each for each in headings if each.rstrip(".").isalpha() and month_number(each)}
    if sorted(filter(None, map(month_number, months))) == list(range(1, 13)):
        return "month", months
    if quarters := _if_most({each: each for each in headings if re.fullmatch("Q[1-4]", each)}, headings, 4):
        return "quarter", quarters
    return "time", _if_most({each: each for each in headings if re.match(r"\d\d?:\d\d", each)}, headings, 4)


def counts_by_one(numbers: Iterable[str]) -> bool:
    """Whether they run one way, mostly by one."""
    gaps = np.diff(list(map(int, numbers)))
    return bool(abs(np.sign(gaps).sum()) == len(gaps) and np.mean(np.abs(gaps) == 1) > 0.6)


def _if_most(times: dict[str, str], headings: Collection[str], least: int) -> dict[str, str]:
    return times if len(times) >= least and 2 * len(times) > sum(map(bool, headings)) else {}
