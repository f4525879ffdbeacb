import json
import subprocess
import sys
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from crosscast.dataset import TimeGrid
from crosscast.errors import UserError
from crosscast.read.sniff.gridding import grid_from

SEASONS = {
    "15min": (96, 672),
    "h": (24, 168),
    "7min": (1440,),
    "D": (7, 364),
    "B": (5, 260),
    "W-MON": (52,),
    "MS": (12,),
    "ME": (12,),
    "QS": (4,),
    "YS": (),
}


@pytest.mark.parametrize("zone", [None, "Europe/London"])
@pytest.mark.parametrize("frequency", SEASONS)
def test_a_grid_agrees_with_pandas(frequency, zone):
    grid = TimeGrid(**json.loads(json.dumps(asdict(grid_from(frequency, "2018-01-01", zone)))))
    steps = np.arange(200)
    expected = pd.date_range("2018-01-01", periods=200, freq=frequency, tz=zone)
    assert (list(grid.times(steps)), grid.seasons) == (list(expected), SEASONS[frequency])
    assert_array_equal(grid.local(steps), expected.tz_localize(None))
    assert_array_equal(grid.steps(grid.stamps(steps - 100)), steps - 100)
    assert grid.seconds == pytest.approx((expected[-1] - expected[0]).total_seconds() / 199, rel=0.01)
    for time in ("2018-01-01", "2018-01-01 06:10", "2018-01-01 23:00"):
        moment = pd.Timestamp(time, tz=zone)
        assert grid.first_step_from(time) == expected.searchsorted(moment)
        assert grid.last_step_until(time) == expected.searchsorted(moment, "right") - 1


@pytest.mark.parametrize("text", ["soon", "01/02/2018", "2018-13-01"])
def test_a_time_must_start_with_its_year(text):
    with pytest.raises(UserError, match="is not a time"):
        grid_from("D", "2000-01-01", None).first_step_from(text)


def test_calendar_features_need_no_pandas():
    script = (
        "import sys, numpy; from crosscast.dataset import TimeGrid; "
        "TimeGrid('MS', '2018-01-01', 'month').local(numpy.arange(3)); print('pandas' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"
