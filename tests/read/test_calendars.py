"""Closures, half months and week numbers. pandas and the standard library are the oracles."""

import json
from dataclasses import asdict
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from crosscast.dataset import TimeGrid
from crosscast.errors import UserError

HOURS = pd.date_range("2024-01-01", periods=24 * 7 * 12, freq="h")
DAYS = pd.date_range("2023-01-02", periods=7 * 40)


def frame(stamps, **more):
    return pd.DataFrame({"time": stamps, "y": 100.0 + np.arange(len(stamps)) % 7, **more})


def times(reading, ahead=0):
    return list(reading.dataset.grid.times(reading.dataset.extended(ahead).steps))


def shop(days, hours):
    return HOURS[HOURS.day_of_week.isin(days) & HOURS.hour.isin(hours)]


CALENDARS = {
    "every day": (shop(range(7), range(8, 18)), (10, 70), ["Mon-Sun 08:00-18:00"]),
    "lunch break": (shop(range(5), [9, 10, 11, 14, 15]), (5, 25), ["Mon-Fri 09:00-12:00 14:00-16:00"]),
    "short Saturday": (
        shop(range(5), range(9, 17)).union(shop([5], range(9, 13))),
        (44,),
        ["Mon-Fri 09:00-17:00", "Sat 09:00-13:00"],
    ),
    "past midnight": (
        shop([3, 4, 5], [21, 22, 23]).union(shop([4, 5, 6], [0, 1])),
        (5, 15),
        ["Thu 21:00-24:00", "Fri-Sat 00:00-02:00 21:00-24:00", "Sun 00:00-02:00"],
    ),
    "bars at half past": (
        shop(range(5), range(9, 16)) + pd.Timedelta("30min"),
        (7, 35),
        ["Mon-Fri 09:30-16:30"],
    ),
    "three readings": (shop(range(7), [8, 12, 18]), (3, 21), ["Mon-Sun 08:00-10:00 12:00-14:00 18:00-20:00"]),
    "six days": (DAYS[DAYS.day_of_week < 6], (6, 312), ["Mon-Sat"]),
    "Sunday to Thursday": (DAYS[~DAYS.day_of_week.isin([4, 5])], (5, 260), ["Mon-Thu", "Sun"]),
    "market days": (DAYS[DAYS.day_of_week.isin([1, 4])], (2, 104), ["Tue", "Fri"]),
    "weekends": (DAYS[DAYS.day_of_week > 4], (2, 104), ["Sat-Sun"]),
}


@pytest.mark.parametrize("gaps", ["auto", "ignore"])
@pytest.mark.parametrize("name", CALENDARS)
def test_only_open_steps_are_counted(read, name, gaps):
    stamps, seasons, hours = CALENDARS[name]
    reading = read(frame(stamps[3:-20]), gaps=gaps)
    grid = reading.dataset.grid
    assert (times(reading, 20), grid.seasons, reading.settings.open) == (list(stamps[3:]), seasons, hours)
    assert TimeGrid(**json.loads(json.dumps(asdict(grid)))) == grid
    # What was found can be stated, and then needs no history.
    stated = read(frame(stamps[3:6]), open=hours, frequency=grid.frequency)
    assert times(stated, 50) == list(stamps[3:56])


@given(st.sets(st.integers(0, 6), min_size=2), st.integers(0, 12), st.integers(3, 11), st.integers(0, 2**16))
def test_any_working_week_survives_holidays_and_lost_rows(read, days, opens, length, seed):
    stamps, random = shop(days, range(opens, opens + length)), np.random.default_rng(seed)
    past = stamps[:-10]
    kept = (past.normalize() != random.choice(past.normalize().unique())) & (random.random(len(past)) > 0.03)
    kept[-1] = True
    assert times(read(frame(past[kept])), 10)[-10:] == list(stamps[-10:])


@pytest.mark.parametrize("frequency", ["5min", "h", "D"])
@pytest.mark.parametrize("seed", range(8))
def test_losses_and_outages_are_no_closures(read, frequency, seed):
    random = np.random.default_rng(seed)
    stamps = pd.date_range("2024-01-01", periods=1 + random.integers(16, 90), freq="D")
    stamps = pd.date_range(stamps[0], stamps[-1], freq=frequency)
    kept = random.random(len(stamps)) > random.choice([0.02, 0.1, 0.3])
    start = random.integers(len(stamps))
    kept[start : start + len(stamps) // 8] = False
    assert not read(frame(stamps[kept]), frequency=frequency).dataset.grid.open


def test_mask_and_zero_keep_every_step(read):
    stamps = CALENDARS["six days"][0]
    for gaps, sunday in {"mask": np.nan, "zero": 0}.items():
        assert_array_equal(read(frame(stamps), gaps=gaps).dataset.values[5:8, 0], [105, sunday, 106])


def test_blank_rows_at_closed_times_are_closed_too(read):
    table = frame(DAYS).assign(y=lambda each: each.y.where(DAYS.day_of_week < 6))
    assert times(read(table)) == list(DAYS[DAYS.day_of_week < 6])


def test_a_rare_opening_is_left_out_and_said(read):
    reading = read(frame(DAYS[(DAYS.day_of_week < 6) | DAYS.isin(DAYS[[48, 55]])]))
    assert reading.settings.open == ["Mon-Sat"] and "Left out 2 rows" in reading.notes[0]


def test_hours_that_change_lose_no_rows_and_the_latest_hold(read, update):
    def shop(sundays):
        return frame(DAYS[(DAYS.day_of_week < 6) | DAYS.isin(sundays)])

    assert read(shop(DAYS[-21:])).dataset.closures == {}
    saved = read(shop(DAYS[:150])[:-18])
    data = saved.dataset.extended(7)
    closed = data.is_closed(np.arange(len(data.steps))[-7:])
    assert (saved.settings.open, list(data.grid.times(data.steps[-7:][closed]).day_name())) == (
        [],
        ["Sunday"],
    )
    assert update(saved, frame(DAYS[-21:])).closures == {}


def test_quiet_nights_are_no_closures(read):
    counts = np.random.default_rng(0).poisson(np.where(HOURS.hour < 6, 0.2, 8))
    assert not read(frame(HOURS.repeat(counts)), frequency="h", aggregate="count").dataset.grid.open


def test_shifts_keep_their_local_times(read):
    hours = pd.date_range("2024-03-01", "2024-04-10 23:00", freq="h", tz="Europe/Berlin")
    assert {each.hour for each in times(read(frame(hours), frequency="6h", aggregate="sum"), 8)} == {
        0,
        6,
        12,
        18,
    }
    in_utc = read(frame(hours[::3])).dataset
    assert list(in_utc.grid.times(in_utc.steps)) == list(hours[::3])


def test_opening_hours_stay_local_across_a_clock_change(read):
    stamps = pd.date_range("2024-03-04", "2024-04-05", freq="h", tz="Europe/Berlin")
    stamps = stamps[(stamps.hour >= 8) & (stamps.hour < 18)]
    for table, keys in (
        (frame(stamps[:250]), {}),
        (frame(stamps[:250].tz_convert("UTC")), {"timezone": "Europe/Berlin"}),
    ):
        assert times(read(table, **keys), len(stamps) - 250) == list(stamps)


def test_stated_hours_limit_the_zeros_and_date_rows_that_have_no_times(read):
    stamps = shop([0, 1], [9, 10, 11])
    zeros = read(frame(stamps[[0, 1, 4]]), frequency="h", gaps="zero", open="mon - tuesday 9-12")
    assert (times(zeros), list(zeros.dataset.values[:, 0])) == (list(stamps[:5]), [100, 101, 0, 0, 102])
    keys = {"time": False, "start": "2024-01-01 10:00", "frequency": "h", "open": ["Mon, Tue 09:00-12:00"]}
    assert times(read("y\n1\n2\n3", **keys), 4) == list(stamps[1:8])


@pytest.mark.parametrize(
    ("stamps", "hours", "message"),
    [
        (DAYS, "Mon 9-17", "only days"),
        (HOURS, "weekdays", "not days and hours"),
        (DAYS[::7], "Mon", "divide a day"),
    ],
)
def test_hours_that_cannot_be_used(read, stamps, hours, message):
    with pytest.raises(UserError, match=f"data.open: .*{message}"):
        read(frame(stamps), open=hours)


@pytest.mark.parametrize("frequency", ["SMS", "SME", "SMS-16"])
@pytest.mark.parametrize("first", [0, 1])
def test_half_months(read, frequency, first):
    stamps = pd.date_range("2021-01-01", periods=80, freq=frequency)[first:]
    reading = read(frame(stamps[:50].delete(7)))
    assert (times(reading, len(stamps) - 50), reading.dataset.grid.frequency) == (list(stamps), frequency)
    assert reading.dataset.grid.seasons == (24,)
    assert times(read("y\n1\n2", time=False, start=str(stamps[0]), frequency=frequency), 3) == list(
        stamps[:5]
    )


def test_paydays_that_move_off_weekends_and_fortnights(read):
    stamps = pd.date_range("2021-01-01", periods=60, freq="SME")
    assert times(read(frame([pd.offsets.BusinessDay().rollback(each) for each in stamps]))) == list(stamps)
    thirtieth = [day - pd.Timedelta(days=day.day // 31) for day in stamps]
    assert times(read(frame([pd.offsets.BusinessDay().rollback(each) for each in thirtieth]))) == thirtieth
    assert read(frame(DAYS[::14])).dataset.grid.frequency == "2W-MON"


def test_days_are_binned_into_half_months(read):
    table = frame(DAYS[30:119]).assign(y=1)
    found = read(table, frequency="SMS", aggregate="sum").dataset.values[:, 0]
    assert_array_equal(found, table.resample("SMS", on="time").y.sum())


def week_of(day, numbering):
    """The year and number of the week that starts on this day."""
    if numbering == "iso":
        return day.isocalendar()[:2]
    if numbering == "january":
        return day.year, (day.timetuple().tm_yday - 1) // 7 + 1
    # A week belongs to the year that holds its Wednesday; a retail year starts on 1 February.
    middle = day + timedelta(3)
    year = middle.year - (numbering == "retail" and middle.month == 1)
    return year, (middle - date(year, 1 + (numbering == "retail"), 1)).days // 7 + 1


STARTS = {
    "iso": pd.date_range("2011-01-03", "2024-12-01", freq="7D"),
    "epidemiological": pd.date_range("2011-01-02", "2024-12-01", freq="7D"),
    "retail": pd.date_range("2011-01-30", "2024-12-01", freq="7D"),
    "january": (every := pd.date_range("2011-01-01", "2024-12-01"))[every.day_of_year % 7 == 1],
}


@pytest.mark.parametrize("spelling", ["{},{}", "{}-W{:02}", "{}{:02}"])
@pytest.mark.parametrize("numbering", STARTS)
def test_week_numbers(read, update, numbering, spelling):
    starts, header = STARTS[numbering], "year,week,y" if "," in spelling else "period,y"
    lines = [spelling.format(*week_of(day.date(), numbering)) + ",5" for day in starts]
    reading = read([header, *lines[:-60]])
    assert (times(reading, 60), reading.settings.weeks) == (list(starts), numbering)
    later = update(reading, [header, lines[-60]])
    assert later.grid.times(later.steps)[-1] == starts[-60]


def test_a_fiscal_year_beside_weeks(read):
    lines = [",".join(map(str, week_of(day.date(), "retail"))) + ",5" for day in STARTS["retail"]]
    assert times(read(["fiscal_year,fiscal_week,y", *lines])) == list(STARTS["retail"])


def test_weeks_that_leave_their_numbering_open(read):
    lines = ["year,week,y", *(f"2023,{week},1" for week in range(1, 54))]
    with pytest.raises(UserError, match=r"data.weeks: .*week 53 in 2023.*retail or january"):
        read(lines)
    assert times(read(lines, weeks="retail"))[0] == pd.Timestamp("2023-01-29")
    with pytest.raises(UserError, match=r"data.weeks: .*row 54.*no such week"):
        read(lines, weeks="iso")
    with pytest.raises(UserError, match=r"data.weeks: .*row 2.*no such week"):
        read(["year,week,y", *(f"2022,{week},1" for week in range(30))])
    with pytest.raises(UserError, match=r"data.weeks: .*not week numbers"):
        read(frame(DAYS), weeks="retail")


def test_dates_of_weeks_that_start_anew_each_year(read):
    assert times(read(frame(STARTS["january"][:150])), 100) == list(STARTS["january"][:250])


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Europe/London", "America/New_York", "Australia/Sydney"])
def test_local_days_that_were_saved_in_utc(read, zone):
    days = pd.date_range("2023-01-02", periods=400, tz=zone)
    found = times(read(frame(days[:300].tz_convert("UTC")).to_csv(index=False)), 100)
    assert [each.date() for each in found] == list(days.date)


def test_two_digit_years_do_not_depend_on_today(read, update):
    assert [each.year for each in times(read("m,y\nDec-36,1\nJan-37,1"))] == [2036, 2037]
    assert [each.year for each in times(read("m,y\nDec-49,1\nJan-50,1"))] == [1949, 1950]
    assert times(read("m,y\nDec 49,1\nJan 50,1", time_format="%b %y"))[0].year == 1949
    later = update(read("m,y\nNov 2049,1\nDec 2049,1"), "m,y\nJan-50,1")
    assert later.grid.times(later.steps)[-1].year == 2050
