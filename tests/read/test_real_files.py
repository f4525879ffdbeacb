"""Public files, each with only the keys that it leaves open."""

import pytest

FLOW = "Total Carriageway Flow"
KEYS = {
    "webtris_midas": {"columns": ["date", "time", "day type", FLOW]},
    "weekly_sales": {"series": "sku"},
    "avocado": {"series": ["region", "type"]},
    "los_speed": {"wide": True},
    "wild/bakery": {"frequency": "MS", "aggregate": "count", "start": "2016-11"},
    "wild/eurostat": {"series": "freq,c_resid,unit,nace_r2,geo\\TIME_PERIOD"},
    "wild/air_quality": {"missing": -200},
}
# The start of the file's name: target, rows, series, frequency, first time, first value.
FILES = {
    "webtris_tmu": (FLOW, 2976, 1, "15min", "2018-01-01 00:14", 8),
    "webtris_daily": ("Total Volume", 2976, 1, "15min", "2018-01-01 00:14", 8),
    "webtris_midas": (FLOW, 32627, 1, "15min", "2018-01-01 00:14", 25),
    "webtris_legacy": (FLOW, 35040, 1, "15min", "2014-01-01 00:00", 3),
    "pems_test": ("Lane 1 Flow (Veh/5 Minutes)", 4320, 1, "5min", "2016-03-04 00:00", 16),
    "pems": ("Lane 1 Flow (Veh/5 Minutes)", 12096, 1, "5min", "2016-01-04 00:00", 12),
    "weekly_sales": ("weekly_sales", 4400, 44, "W-MON", "2016-10-31", 135),
    "avocado": ("Total Volume", 18249, 108, "W-SUN", "2015-01-04", 40873.28),
    "LSTM": ("temp", 43800, 1, "h", "2010-01-02 00:00", -4),
    "PRSA": ("pm2.5", 43824, 1, "h", "2010-01-01 00:00", 129),
    "AirPassengers": ("#Passengers", 144, 1, "MS", "1949-01-01", 112),
    "ETTh1": ("OT", 17420, 1, "h", "2016-07-01 00:00", 30.531),
    "los_speed": ("all", 2016, 207, "row", "0", 64.375),
    "wild/smard": (
        "Deutschland/Luxemburg [€/MWh] Originalauflösungen",
        8784,
        1,
        "h",
        "2024-01-01 00:00",
        0.1,
    ),
    "wild/nbs": ("货币和准货币(M2)供应量期末值(亿元)", 258, 1, "MS", "1999-12-01", 117638.1),
    "wild/montreal": ("Berri 1", 310, 1, "D", "2012-01-01", 35),
    "wild/noaa": ("TMAX", 365, 1, "D", "2014-01-01", 72),
    "wild/ecb": ("USD", 4684, 1, "B", "1999-01-04", 1.1789),
    "wild/air_quality": ("CO(GT)", 9357, 1, "h", "2004-03-10 18:00", 2.6),
    "wild/bakery": ("items", 21293, 1, "MS", "2016-11-01", 4607),
    "wild/eurostat": ("nights", 4340, 10, "MS", "1990-01-01", 51658),
    "wild/istanbul": ("ISE_TL", 536, 1, "B", "2009-01-05", 0.035753708),
}
MISSING = {"avocado": 3, "PRSA": 2067, "wild/air_quality": 1683, "wild/smard": 1}


@pytest.mark.parametrize("name", FILES)
def test_real_file(read, real_data, name):
    target, rows, series, frequency, start, value = FILES[name]
    reading = read(real_data / f"{name}*", target=target, **KEYS.get(name, {}))
    data = reading.dataset
    assert (reading.rows, len(data.series), data.grid.frequency) == (rows, series, frequency)
    assert str(data.grid.times(reading.span)[0]).startswith(start)
    assert data.values[0, 0] == pytest.approx(value)
    if name in MISSING:
        assert reading.missing == MISSING[name]
