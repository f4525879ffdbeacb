"""Which places and years have holidays. The dates are those of the official calendars."""

from datetime import date

import numpy as np
import pytest
from holidays.countries import Japan

import crosscast
from crosscast import UserError
from crosscast.features import choices
from crosscast.features.public_holidays import holidays_in, require_region
from support import run, single

pytestmark = pytest.mark.usefixtures("here")


def fit(place, start, days=120, frequency="D", **settings):
    frame = single(np.random.default_rng(0).normal(100, 1, days), start, frequency)
    return run(frame, {"model": "ridge", "features.holidays": place, "window.horizon": 7} | settings)


@pytest.mark.parametrize(
    ("places", "holiday"),
    [
        (["MAR", "mar", "MA"], date(2024, 7, 30)),
        (["BGR"], date(2024, 5, 24)),
        (["DE-Augsburg", "de-augsburg", "DEU-AUGSBURG"], date(2024, 8, 8)),
        (["GB-ENG", "uk-england"], date(2024, 4, 1)),
        (["gb-sct"], date(2024, 8, 5)),
        (["US", "nyse"], date(2024, 7, 4)),
        (["DE"], date(2024, 10, 3)),
        (["FR"], date(2024, 7, 14)),
    ],
)
def test_a_place_is_found_in_any_case(places, holiday):
    for place in places:
        require_region(place)
        assert holiday in holidays_in(place, range(2024, 2025))


@pytest.mark.parametrize(
    ("place", "message"),
    [
        ("GB", r"Easter Monday, Late Summer.* GB-ENG \(England\), GB-NIR"),
        ("uk", "Which nation or region"),
        ("CH", "Good Friday.* CH-ZH"),
        ("AU", "AU-NSW"),
        ("DEC", "Use an ISO code"),
        ("DE-Augsberg", 'Did you mean "Augsburg"'),
        ("BV", "has no public holidays"),
    ],
)
def test_a_place_is_refused(place, message):
    with pytest.raises(UserError, match=f"features.holidays: .*{message}"):
        fit(place, "2024-01-01")


@pytest.mark.parametrize(("place", "first"), [("ES", 2008), ("IN", 2001)])
def test_training_rows_before_the_known_years_are_refused(place, first):
    with pytest.raises(UserError, match=f"known only from {first}.*data.start: {first}-01-01"):
        fit(place, f"{first - 1}-12-01")
    assert fit(place, f"{first - 1}-12-01", **{"data.start": f"{first}-01-01"}).manifest.succeeded


def test_a_forecast_beyond_the_known_years_is_refused():
    last = Japan.end_year
    with pytest.raises(UserError, match=f"not known for {last + 1}"):
        fit("JP", f"{last}-09-01")  # only the horizon passes the new year
    result = fit("JP", f"{last}-08-27")
    assert str(result.predict(model="ridge")["time"].max().date()) == f"{last}-12-31"
    with pytest.raises(UserError, match=f"not known for {last + 1}"):
        result.predict(single([100.0], f"{last}-12-25"), model="ridge")


@pytest.mark.parametrize(("place", "start"), [("GB", "2024-01-01"), ("ES", "2007-12-01")])
def test_a_model_from_before_these_checks_still_predicts(monkeypatch, place, start):
    with monkeypatch.context() as earlier:
        earlier.setattr(choices, "check_holidays", lambda *arguments: None)
        result = fit(place, start)
    then = result.forecast.query("model == 'ridge'")["forecast"]
    np.testing.assert_allclose(crosscast.load(result.folder).predict(model="ridge")["forecast"], then)
