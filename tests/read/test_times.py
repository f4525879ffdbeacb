import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from crosscast.errors import UserError


def table(stamps, name="date"):
    return pd.DataFrame({name: stamps, "y": np.arange(len(stamps))}).to_csv(index=False)


def times(reading, ahead=0):
    return list(reading.dataset.grid.times(reading.dataset.extended(ahead).steps))


@pytest.mark.parametrize(
    ("frequency", "spelling"),
    [
        *(("D", each) for each in ("%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y%m%d", "%y-%m-%d", "%d-%b-%y")),
        *(("D", each) for each in ("%B %d, %Y", "%a, %d %b %Y", "%Y年%m月%d日", "%d%b%Y", "%Y/%m/%d")),
        *(("h", each) for each in ("%m/%d/%Y %I:%M %p", "%Y%m%d%H", "%Y%m%dT%H%M%S", "%Y-%m-%d %H:%M:%S.%f")),
        *(("h", each) for each in ("%d.%m.%Y %H:%M - later", "%Y-%m-%d %I%p", "%Y%m%d%H%M", "%Y%m%d %H%M")),
        *(
            ("MS", each)
            for each in ("%Y-%m", "%Y%m", "%b-%y", "%B %Y", "%m/%Y", "%YM%m", "%d/%m/%Y", "%Y.%m")
        ),
        *(("W-MON", each) for each in ("%G-W%V", "%G%V", "%Y-%m-%d - %Y-%m-%d")),
        *(("h", each) for each in ("%a %b %d %H:%M:%S %Y", "%H:%M %d/%m/%Y")),
        *(("YS", each) for each in ("%Y", "%Y年")),
    ],
)
def test_spellings(read, frequency, spelling):
    expected = pd.date_range("1998-12-21", periods=40, freq=frequency)
    reading = read(table(expected.strftime(spelling)))
    assert (times(reading), reading.dataset.grid.frequency) == (list(expected), frequency)


@pytest.mark.parametrize(
    ("cells", "first", "frequency"),
    [
        (["2019Q3", "2019Q4", "2020Q1"], "2019-07-01", "QS"),
        (["2019年第三季度", "2019年第四季度", "2020年第一季度"], "2019-07-01", "QS"),
        (["1998-99", "1999-00", "2000-01"], "1998-01-01", "YS"),
        (["Q3 2019", "Q4 2019", "Q1 2020"], "2019-07-01", "QS"),
        (["1. März 2020", "1. April 2020", "1. Mai 2020"], "2020-03-01", "MS"),
        (["Dec-49", "Jan-50", "Feb-50"], "1949-12-01", "MS"),
        ([f"Dec-{year:02}" for year in range(5, 25)], "2005-12-01", "YS-DEC"),
        (pd.date_range("2021-03-01", periods=60).strftime("%d-%b-%y"), "2021-03-01", "D"),
        (["FY2019", "FY2020", "FY2021"], "2019-01-01", "YS"),
        (["FY19 Q3", "FY19 Q4", "FY20 Q1"], "2019-07-01", "QS"),
        (sorted(pd.date_range("2005", "2024-06", freq="MS").strftime("%b-%y")), "2005-01-01", "MS"),
        (sorted(pd.date_range("2021", periods=365).strftime("%d/%m/%y")), "2021-01-01", "D"),
        ([f"21-03-{day:02}" for day in range(1, 26)], "2021-03-01", "D"),
        (["Mi, 13.01.2021", "Do, 14.01.2021"], "2021-01-13", "D"),
        (["lundi 4 janvier 2021", "mardi 5 janvier 2021"], "2021-01-04", "D"),
        ([1949.0, 1949.083, 1949.167], "1949-01-01", "MS"),
        ([43831, 43832, 43833], "2020-01-01", "D"),
        ([1577836800, 1577840400, 1577844000], "2020-01-01T00:00Z", "h"),
        ([1577836800000, 1577836800500, 1577836801000], "2020-01-01T00:00Z", "500ms"),
        (["2020-01-01 23:00", "2020-01-01 24:00", "2020-01-02 01:00"], "2020-01-01 23:00", "h"),
        (["2020-01-01T00:00+05:30", "2020-01-01T01:00+0530"], "2019-12-31T18:30Z", "h"),
        (["12.01.2017", "01.02.2017", "15.04.2017"], "2017-01-12", "D"),
    ],
)
def test_other_kinds_of_stamp(read, cells, first, frequency):
    reading = read(table(cells))
    assert (times(reading)[0], reading.dataset.grid.frequency) == (pd.Timestamp(first), frequency)


@pytest.mark.parametrize(
    "columns",
    [
        {"Date": "%d/%m/%Y", "Time": "%H:%M"},
        {"Time": "%H.%M.%S", "Date": "%Y-%m-%d 00:00:00"},
        {"date": "%Y%m%d", "time": "%H%M"},
        {"day": "%d.%m.%y", "time": "%H%M"},
        {"Date": "%Y-%m-%d", "Time": "%H:00-%H:59"},
        {"day": "%Y-%m-%d", "hr": "%H", "year": "%Y"},
        {"YEAR": "%Y", "DOY": "%j", "HR": "%H"},
        {"hour": "%H", "day": "%d", "month": "%b", "year": "%Y"},
        {"date": "%Y-%m-%d", "stamp": "%Y-%m-%d %H:%M", "exported": "2024-01-01"},
    ],
)
def test_times_in_several_columns(read, columns):
    expected = pd.date_range("2020-01-30", periods=100, freq="h")
    frame = pd.DataFrame({name: expected.strftime(spelling) for name, spelling in columns.items()}).assign(
        y=1
    )
    found = read(frame.to_csv(index=False))
    assert times(found) == times(read(frame, time=found.settings.time)) == list(expected)


@pytest.mark.parametrize(
    ("heading", "cells", "expected"),
    [
        ("Week", ["2021-01", "2021-02", "2021-03"], ["2021-01-04", "2021-01-11", "2021-01-18"]),
        ("Fiscal Week", ["202101", "202102", "202103"], ["2021-01-04", "2021-01-11", "2021-01-18"]),
        ("Year-Week", ["202101", "202102", "202103"], ["2021-01-04", "2021-01-11", "2021-01-18"]),
        ("Year", ["FY2001-02", "FY2002-03", "FY2003-04"], ["2001", "2002", "2003"]),
        ("Title", ["2001", "2002", "2003", "2004"], ["2001", "2002", "2003", "2004"]),
        ("KW", ["01.2021", "02.2021", "03.2021"], ["2021-01-04", "2021-01-11", "2021-01-18"]),
        ("Quarter", ["20204", "20211", "20212"], ["2020-10", "2021-01", "2021-04"]),
        ("Quarter", ["2020-10", "2021-01", "2021-04"], ["2020-10", "2021-01", "2021-04"]),
    ],
)
def test_the_heading_tells_weeks_and_quarters_from_months(read, heading, cells, expected):
    assert times(read(table(cells, heading))) == list(pd.to_datetime(expected))


@pytest.mark.parametrize(
    "columns",
    [{"date": "%b-%y"}, {"date": "15/%m/%y"}, {"yy": "%y", "mm": "%m"}, {"Year": "%Y", "Period": "M%m"}],
)
def test_eighty_years_of_months_stay_in_order(read, columns):
    months = pd.date_range("1920-01-01", "1999-12-01", freq="MS")
    frame = pd.DataFrame({name: months.strftime(spelling) for name, spelling in columns.items()})
    found = times(read(frame.assign(y=1).to_csv(index=False)))
    assert list(pd.DatetimeIndex(found).to_period("M")) == list(months.to_period("M"))


WEEKS, MONTHS = (
    pd.date_range("2019-01-07", periods=80, freq="7D"),
    pd.date_range("2019", periods=30, freq="MS"),
)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"year": WEEKS.year, "week": WEEKS.strftime("%V")}, 'row 53: "2019 01" is a year away'),
        (
            {"Year": MONTHS.year + (MONTHS.month > 3), "Month": MONTHS.strftime("%b")},
            '"2020 Apr" is a year away',
        ),
        ({"Year": np.repeat([2019, 2020], 13), "Period": [*range(1, 14)] * 2}, "cannot make a time"),
        ({"Year": WEEKS.year, "Date": WEEKS.strftime("%d-%b")}, "`time_format` for them together"),
        ({"date": WEEKS[:12].strftime("%d-%b")}, "with its year"),
        ({"date": [f"Jan {day}" for day in range(10, 30)]}, "with its year"),
        ({"when": [f"{day}-Jan" for day in range(10, 20)]}, "with its year"),
        ({"date": [f"{year:02}-01-01" for year in range(5, 24)]}, "two orders"),
        ({"date": [f"{year:02}-12-31" for year in range(5, 24)]}, "two orders"),
        ({"date": [f"07/01/{year:02}" for year in range(4, 19)]}, "two orders"),
        ({"date": [f"0301{day:02}" for day in range(1, 20)]}, "time_format"),
        ({"when": WEEKS[:12].strftime("%b %d")}, "with its year"),
        ({"Order Date": WEEKS[::-1].strftime("%d%m%Y")}, "time_format"),
    ],
)
def test_times_that_would_be_misplaced_are_refused(read, columns, message):
    with pytest.raises(UserError, match=message):
        read(pd.DataFrame(columns).assign(y=1).to_csv(index=False))


@pytest.mark.parametrize("order", [1, -1])
def test_days_that_end_with_midnight(read, order):
    hours = pd.date_range("2021-01-01 01:00", periods=72, freq="h")[::order]
    frame = pd.DataFrame({"date": (hours - pd.Timedelta("1h")).date, "time": hours.time, "y": 1})
    assert times(read(frame.to_csv(index=False))) == sorted(hours)


@pytest.mark.parametrize("periods", [["Annual"], ["1"], ["Peak", "Off-peak"]])
def test_a_period_that_does_not_number_the_months_is_no_part_of_the_time(read, periods):
    frame = pd.DataFrame([(year, each, 1) for year in range(1990, 2020) for each in periods])
    assert read(frame.set_axis(["Year", "Period", "y"], axis=1), aggregate="sum").settings.time == ["Year"]


def test_times_that_drift_as_a_spreadsheet_fills_them_down(read):
    expected = pd.date_range("2021-01-01", periods=96, freq="h")
    assert times(read(table(expected - pd.to_timedelta(5 * np.arange(96), "ms")))) == list(expected)


@pytest.mark.parametrize(
    "label", [MONTHS.year + (MONTHS.month > 3), MONTHS.strftime("FY%y"), MONTHS.strftime("FY%y Q1")]
)
def test_a_fiscal_year_beside_the_calendar_is_a_label(read, label):
    frame = pd.DataFrame({"FY": label, "Year": MONTHS.year, "Month": MONTHS.month, "y": 1})
    assert times(read(frame.to_csv(index=False))) == list(MONTHS)


def test_full_years_stay_in_their_century(read):
    frame = pd.DataFrame({"year": [1950, 1950, 2020, 2020], "month": [1, 2, 1, 2], "y": 1})
    assert [time.year for time in times(read(frame, gaps="ignore"))] == list(frame["year"])


def test_a_series_that_lacks_its_midnight_does_not_move_another(read):
    hours = pd.date_range("2021-01-01", periods=24, freq="h")
    frame = pd.DataFrame({"date": hours[1:].append(hours), "id": ["a"] * 23 + ["b"] * 24, "y": 1})
    assert times(read(frame, series="id")) == list(frame["date"])


def test_a_running_total_is_not_a_date(read):
    frame = pd.DataFrame({"sales_to_date": [200_000, 201_237, 204_000], "y": 1})
    assert read(frame).settings.time is False


def test_numbered_periods_of_the_day(read):
    expected = pd.date_range("2020-01-30", periods=200, freq="15min")
    frame = pd.DataFrame({"Date": expected.date, "TimePeriod": np.arange(200) % 96, "y": 1})
    assert times(read(frame.to_csv(index=False))) == list(expected)


def test_unrelated_time_columns_need_a_choice(read):
    ordered = pd.date_range("2020-01-01", periods=20).repeat(2)
    frame = pd.DataFrame({"ordered": ordered, "shipped": np.roll(ordered, 1), "y": 1})
    with pytest.raises(UserError, match=r'data.time: "ordered" and "shipped"'):
        read(frame)
    assert read(frame.rename(columns={"shipped": "Date"})).settings.time == ["Date"]


def test_dates_that_are_regular_both_ways_need_a_format(read):
    text = table([f"01/{month:02}/2020" for month in range(1, 13)])
    with pytest.raises(UserError, match=r"data.time_format"):
        read(text)
    assert read(text, time_format="%d/%m/%Y").dataset.grid.frequency == "MS"
    assert read(text, time_format="%m/%d/%Y").dataset.grid.frequency == "D"


@pytest.mark.parametrize(("frequency", "periods"), [("D", 365), ("MS", 14)])
def test_a_two_digit_year_comes_first_if_only_that_puts_the_rows_in_order(read, frequency, periods):
    expected = pd.date_range("2021-01-01", periods=periods, freq=frequency)
    assert times(read(table(expected.strftime("%y-%m-%d")))) == list(expected)


def test_dates_that_are_days_or_years_need_a_format(read):
    with pytest.raises(UserError, match=r'"%d/%m/%Y"` or `time_format: "%y/%m/%d"'):
        read(table([f"01/01/{year:02}" for year in range(4, 18)]))


def test_any_strptime_format(read):
    expected = pd.date_range("2020-02-27", periods=5)
    assert times(read(table(expected.strftime("%Y:%j")), time_format="%Y:%j")) == list(expected)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["2020-01-01", "2020-01-32", "2020-01-03"], 'row 3: "2020-01-32"'),
        (["2020-01-01", "", "2020-01-03"], "row 3 has a value but no time"),
        (["13/01/2020", "14/01/2020", "01/15/2020"], "row 4"),
        (["2020-11-01", "2020-12-01", "13/01/2020", "14/01/2020", "15/01/2020"], "row 2"),
        ([f"2001{day:02}" for day in range(1, 30)], "time_format"),
        (["30012020", "31012020", "01022020"], "time_format"),
        (["first", "second", "third"], "time_format"),
        (["2020-01-01"], "same time"),
    ],
)
def test_bad_times_are_refused(read, cells, message):
    with pytest.raises(UserError, match=message):
        read(table(cells))


@given(
    st.sampled_from(
        [
            "s",
            "5min",
            "15min",
            "h",
            "6h",
            "D",
            "2D",
            "B",
            "W-WED",
            "2W-SUN",
            "4W-MON",
            "MS",
            "ME",
            "QS",
            "QE",
            "QS-FEB",
            "2QS",
            "YS",
            "YE",
            "YS-JUL",
        ]
    ),
    st.datetimes(pd.Timestamp("1950-01-01"), pd.Timestamp("2030-01-01")),
    st.sets(st.integers(1, 38), max_size=5),
)
def test_the_frequency_and_the_next_dates_agree_with_pandas(read, frequency, start, dropped):
    expected = pd.date_range(start.replace(microsecond=0), periods=43, freq=frequency)
    stamps = expected[:40].delete(sorted(dropped))
    reading = read(pd.DataFrame({"y": 1.0}, stamps))
    assert (times(reading, 3), reading.missing) == (list(expected), len(dropped))
    assert read(pd.DataFrame({"y": 1.0}, stamps), frequency=reading.settings.frequency).dataset.grid == (
        reading.dataset.grid
    )


@pytest.mark.parametrize(
    ("cells", "following"),
    [
        (["2004-12-01", "2005-01-01", "2005-02-01"], "2005-03-01"),
        (["2004-12-31", "2005-01-31", "2005-02-28"], "2005-03-31"),
        (["2004-12-15", "2005-01-15", "2005-02-15"], "2005-03-15"),
        (["2005-03-31", "2005-04-29", "2005-05-31", "2005-06-30", "2005-07-29"], "2005-08-31"),
    ],
)
def test_months_keep_their_day(read, cells, following):
    assert times(read(table(cells)), 1)[-1] == pd.Timestamp(following)


def test_stamps_are_floored_and_keep_their_usual_offset(read):
    expected = pd.date_range("2018-01-01 00:14", periods=20, freq="15min")
    early = pd.to_timedelta([0, 0, 0, 13 * 60, 0, 0, -59] + [0] * 13, "s")
    reading = read(table(expected - early))
    assert times(reading) == list(expected)
    assert "Moved 2 stamps" in reading.notes[0]


def test_stamps_that_wobble_around_the_hour(read):
    expected = pd.date_range("2018-01-01", periods=60, freq="h")
    wobble = pd.to_timedelta(np.random.default_rng(0).integers(-20, 20, 60), "s")
    assert times(read(table(expected + wobble))) == list(expected)


@pytest.mark.parametrize(("day", "hours"), [("2020-03-29", 23), ("2020-10-25", 25)])
@pytest.mark.parametrize("form", ["zone", "newest first", "offsets", "typed"])
def test_clock_changes_lose_and_double_nothing(read, day, hours, form):
    expected = pd.date_range(
        pd.Timestamp(day) - pd.Timedelta(days=1), periods=72, freq="h", tz="Europe/London"
    )
    frame = pd.DataFrame({"time": expected, "y": np.arange(72)})
    wall = frame.assign(time=expected.tz_localize(None))
    reading = {
        "zone": lambda: read(wall.to_csv(), timezone="Europe/London"),
        "newest first": lambda: read(wall[::-1].to_csv(), timezone="Europe/London"),
        "offsets": lambda: read(frame.to_csv()),
        "typed": lambda: read(frame),
    }[form]()
    data = reading.dataset
    assert times(reading) == list(expected)
    assert_array_equal(data.values[:, 0], np.arange(72))
    assert np.sum(data.grid.local(data.steps).astype("M8[D]") == np.datetime64(day)) == hours


def test_without_a_zone_the_repeated_hour_is_averaged(read):
    reading = read(
        table(pd.date_range("2020-10-25", periods=5, freq="h", tz="Europe/London").tz_localize(None))
    )
    assert_array_equal(reading.dataset.values[:, 0], [0, 1.5, 3, 4])
    assert "clock change" in reading.notes[0]


def test_days_stay_days_across_a_clock_change(read):
    expected = pd.date_range("2020-03-25", periods=10, tz="America/Nuuk")
    assert times(read(table(expected[:8]), timezone="America/Nuuk"), 2) == list(expected)


def test_a_time_that_the_zone_skips_is_refused(read):
    with pytest.raises(UserError, match="row 3: 2020-03-29T01:00 does not exist"):
        read(table(pd.date_range("2020-03-29", periods=5, freq="h")), timezone="Europe/London")


def test_start_and_end_take_whole_days(read):
    reading = read(
        table(pd.date_range("2020-01-01", periods=96, freq="h")), start="2020-01-02", end="2020-01-03"
    )
    assert_array_equal(reading.dataset.values[:, 0], np.arange(24, 72))
    assert reading.rows == 96


def test_rows_without_times(read):
    assert times(read("y\n5\n6\n7"), 1) == [0, 1, 2, 3]
    assert times(read("week,y\n2,5\n1,6\n4,7"), 1) == [1, 2, 3, 4, 5]
    assert times(read("time,y\n5,5\n15,6\n25,7"), 1) == [5, 15, 25, 35]
    dated = read("y\n5\n6\n7", time=False, start="2020-01-31", frequency="ME", end="2020-03-01")
    assert times(dated, 1) == list(pd.date_range("2020-01-31", periods=3, freq="ME"))


@pytest.mark.parametrize("year", ["2081", "2019", "0218"])
def test_a_mistyped_year_is_refused_with_its_row(read, year):
    cells = list(pd.date_range("2018-01-01", periods=200, freq="s").astype(str))
    cells[50] = year + cells[50][4:]
    with pytest.raises(UserError, match="row 52 is dated"):
        read(table(cells))


def test_a_grid_of_nearly_all_gaps_is_refused(read):
    halves = [pd.date_range(start, periods=50, freq="s") for start in ("2018-01-01", "2081-01-01")]
    with pytest.raises(UserError, match="empty steps"):
        read(table(halves[0].append(halves[1])))
