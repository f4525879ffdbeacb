"""A place's public holidays, from the `holidays` library, and what that library does not know."""

import re
import warnings
from collections import Counter
from datetime import date
from functools import cache
from typing import Any

from crosscast.errors import UserError, some, suggest

KEY = "features.holidays"
ORDINARY_YEAR = 2025
"""Regions are compared in one fixed year, so that a place is accepted or not whatever the data's dates."""
MOST_LACKING = 1
MISSING_CODES = {"BGR": "BG", "BHR": "BH", "GTM": "GT", "MAR": "MA", "SWZ": "SZ", "VUT": "VU"}
"""The ISO codes that the library spells otherwise, as in MOR for Morocco."""


def holidays_in(place: str, years: range, like: date | None = None) -> list[date]:
    """All of them, or the dates of the holiday that fell on the day `like`."""
    days = {day: names for year in years for day, names in _year(place, year)[0].items()}
    if like is None:
        return sorted(days)
    if not (wanted := _year(place, like.year)[0].get(like)):
        problem = (
            f"the model learnt from a holiday on {like}, which this release of the holidays package lacks."
        )
        raise UserError(f"{problem} Train it again.", KEY)
    return sorted(day for day, names in days.items() if wanted[0] in names)


def holiday_names(place: str, years: range) -> dict[date, str]:
    """In the order of their dates."""
    days = sorted(each for year in years for each in _year(place, year)[0].items())
    return {day: "; ".join(names) for day, names in days}


def one_of_each(place: str, years: range) -> list[date]:
    """For each holiday, the last date in these years that it had to itself."""
    days = (each for year in years for each in _year(place, year)[0].items())
    return sorted({names: day for day, names in days if len(names) == 1}.values())


def require_region(place: str) -> None:
    """A country's own list has only what every region keeps, and in some countries that is too little."""
    calendar, region = _find(place)
    if region or len(lacking := _kept_by_most_regions(calendar)) <= MOST_LACKING:
        return
    names = calendar.get_subdivision_aliases()
    choices = (
        f"{calendar.country}-{code}" + "".join(f" ({each})" for each in names[code][:1]) for code in names
    )
    raise UserError(
        f'"{place}" alone lacks holidays that most of the country keeps, such as {some(lacking)}. '
        f"Which nation or region is it? Choose from: {some(choices, 30)}.",
        KEY,
    )


def require_years(place: str, years: range) -> None:
    """The library gives no holidays for a year that it lacks, which would read as a year without any."""
    known = [year for year in years if _year(place, year)[1]]
    if len(known) == len(years):
        return
    otherwise = "set `holidays: none` and give the holidays as a column in data.future"
    if known and known[-1] == years[-1]:
        raise UserError(
            f'the holidays of "{place}" are known only from {known[0]}, and the data starts in {years[0]}. '
            f"Set `data.start: {known[0]}-01-01`, or {otherwise}.",
            KEY,
        )
    raise UserError(
        f'the holidays of "{place}" are not known for {years[-1]}, which the forecast reaches. '
        f"A newer release of the holidays package may have them. If not, {otherwise}.",
        KEY,
    )


@cache
def _year(place: str, year: int) -> tuple[dict[date, tuple[str, ...]], bool]:
    """Each day's holidays, and whether those are all. Where its lunar tables end, the library warns."""
    calendar, region = _find(place)
    if not calendar.start_year <= year <= calendar.end_year:
        return {}, False
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = calendar(subdiv=region, years=year, language="en_US")
    # Without the "(estimated)" or "(observed)" that a name has in some years.
    days = {
        day: tuple(sorted({re.sub(r" \(.*\)$", "", each) for each in found.get_list(day)})) for day in found
    }
    return days, not any(each.category is UserWarning for each in caught)


@cache
def _find(place: str) -> tuple[Any, str | None]:
    """The library's class, and its spelling of the region."""
    from holidays import HolidayBase, countries, financial

    code, _, region = place.partition("-")
    code = MISSING_CODES.get(code.upper(), code.upper())
    # Not `country_holidays`, which also finds the library's constants, such as DEC.
    calendar = getattr(countries, code, None) or getattr(financial, code, None)
    if not (isinstance(calendar, type) and issubclass(calendar, HolidayBase)):
        raise UserError(
            f'no holidays are known for "{place}". Use an ISO code such as US, DEU or GB-ENG.', KEY
        )
    if not region:
        return calendar, None
    regions = {each: each for each in calendar.subdivisions} | calendar.subdivisions_aliases
    found = {name.casefold(): each for name, each in regions.items()}.get(region.casefold(), region.upper())
    try:
        calendar(subdiv=found)  # it also takes some retired codes
    except NotImplementedError:
        hint = suggest(region, regions) or f'Use "{code}" alone.'
        raise UserError(f'no holidays are known for "{place}": no region "{region}". {hint}', KEY) from None
    return calendar, found


@cache
def _kept_by_most_regions(calendar: Any) -> list[str]:
    """The names of such holidays as the country's own list lacks."""
    national = calendar(years=ORDINARY_YEAR)
    regions = [calendar(subdiv=each, years=ORDINARY_YEAR, language="en_US") for each in calendar.subdivisions]
    names = {day: name for each in regions for day, name in each.items()}
    counts = Counter(day for each in regions for day in each if day not in national)
    return [names[day] for day in sorted(counts) if counts[day] > len(regions) / 2]
