import numpy as np
import pandas as pd
import pytest

import crosscast
from support import of, run

pytestmark = pytest.mark.usefixtures("here")
KEYS = {"data.future": ["price", "promotion"], "window.horizon": 4}
AHEAD = pd.date_range("2024-01-01", periods=8, freq="W-MON")


def promoted():
    """Simulated. A promotion doubles sales, and item b's list price rose ten weeks ago."""
    random, parts = np.random.default_rng(0), []
    weeks = pd.date_range(end="2023-12-25", periods=150, freq="W-MON")
    for item, level in {"a": 100, "b": 40}.items():
        on = random.random(len(weeks)) < 0.2
        price = np.where((weeks > "2023-10-16") & (item == "b"), 6, 5) - on
        columns = {"date": weeks, "item": item, "price": price, "promotion": on * 1}
        parts.append(pd.DataFrame(columns).assign(sales=level * (1 + on) + random.normal(0, 1, len(on))))
    return pd.concat(parts, ignore_index=True)


def calendar(*weeks):
    return pd.DataFrame({"date": AHEAD[list(weeks)], "item": "a", "price": 4, "promotion": 1})


def complete(weeks=4):
    plan = pd.concat(pd.DataFrame({"date": AHEAD[:weeks], "item": item}) for item in "ab")
    plan = plan.reset_index(drop=True).assign(price=np.repeat([5, 6], weeks), promotion=0)
    plan.loc[1, ["price", "promotion"]] = 4, 1
    return plan


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return run(promoted(), KEYS | {"totals": 2}, out=tmp_path_factory.mktemp("plans"))


def test_a_calendar_lists_only_the_promotions(trained):
    forecast = trained.predict(calendar(1))
    pd.testing.assert_frame_equal(forecast, trained.predict(complete()))
    np.testing.assert_allclose(forecast["forecast"][:4], [100, 200, 100, 100], rtol=0.1)


def test_a_complete_plan_that_stops_short_holds_the_forecast_up(trained):
    with pytest.raises(crosscast.UserError, match="needs price, promotion"):
        trained.predict(complete(3))


def test_the_form_has_the_usual_values(trained):
    form = pd.read_csv(trained.folder / "future.csv")
    assert form["price"].tolist() == [5] * 4 + [6] * 4 and not form["promotion"].any()


def test_a_calendar_can_be_a_file_of_its_own_in_training():
    frame = promoted()
    frame.drop(columns="promotion").to_csv("sales.csv", index=False)
    events = pd.concat([frame.query("promotion == 1"), calendar(1)])
    events[["date", "item", "price", "promotion"]].to_csv("events.csv", index=False)
    keys = KEYS | {"data.series": "item"}
    joined, whole = run(["events.csv", "sales.csv"], keys), run(pd.concat([frame, complete()]), keys)
    np.testing.assert_allclose(of(joined.forecast)["forecast"], of(whole.forecast)["forecast"])


def test_a_calendar_holds_through_updates():
    result = run(promoted(), KEYS)
    result.update(calendar(0))
    for week in AHEAD[:3]:
        result.update(pd.DataFrame({"date": week, "item": ["a", "b"], "sales": [100, 40]}))
    data = result.history_so_far
    assert data.covariate("promotion").values[data.observed[1][0] + np.arange(-3, 0)].tolist() == [1, 0, 0]
    assert len(of(result.forecast)) == 8


@pytest.mark.parametrize("change", ["price*=0.5", "Price = 2.5", "price+=-2.5", "price-=2.5"])
def test_a_scenario_is_the_forecast_under_a_changed_plan(trained, change):
    plan = complete().assign(price=5)
    both = trained.predict(plan, scenario=[change, "promotion=true"])
    np.testing.assert_allclose(both["base"], trained.predict(plan)["forecast"])
    np.testing.assert_allclose(
        both["forecast"], trained.predict(plan.assign(price=2.5, promotion=1))["forecast"]
    )
    np.testing.assert_allclose(both["change"], both["forecast"] - both["base"])


def test_a_scenario_needs_no_plan(trained):
    total = trained.predict(scenario=["promotion=1", "price-=1"], series="a", totals=True)
    np.testing.assert_allclose(total[["base", "change"]], [[200, 200]], rtol=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scenario": "prize=1"}, 'Did you mean "price"'),
        ({"scenario": "price"}, "is not a change"),
        ({"scenario": "price*=nan"}, "is not a number"),
        ({"scenario": "price=1", "model": "naive"}, "naive does not use price"),
        ({"like": {"new": "c"}}, 'no series "c"'),
        ({"like": {"a": "b"}}, "has values of its own"),
    ],
)
def test_a_mistake_is_named(trained, options, message):
    with pytest.raises(crosscast.UserError, match=message):
        trained.predict(complete(), **options)


@pytest.mark.parametrize("scope", ["global", "per_series"])
def test_a_launch_follows_its_model_under_its_own_plan(scope):
    result = run(promoted(), KEYS | {"training.scope": scope})
    plan = complete()
    same = result.predict(plan, like={"new": "a"}).groupby("series")["forecast"].agg(list)
    np.testing.assert_allclose(same["new"], same["a"], rtol=1e-6)
    own = pd.concat([plan, calendar(3).assign(item="new")])
    launched = result.predict(own, like={"new": "a"}, series="new")
    assert launched["forecast"].iloc[3] > 1.7 * same["a"][3]


def test_an_update_that_lacks_its_plan_says_so_and_keeps_an_edited_form():
    result = run(promoted(), KEYS)
    (result.folder / "future.csv").write_text("an hour's typing")
    rows = pd.DataFrame({"date": AHEAD[0], "item": ["a", "b"], "sales": 50, "price": 5, "promotion": 0})
    with pytest.raises(crosscast.UserError, match="the rows are kept"):
        result.update(rows, out="next.xlsx")
    assert "There is no forecast yet" in result.update(rows).held_up and not len(result.forecast)
    assert (result.folder / "future.previous.csv").read_text() == "an hour's typing"
    assert result.update(result.folder / "future.csv").held_up is None and len(of(result.forecast)) == 8


def test_usual_values_follow_the_latest_rows():
    frame = promoted()
    result = run(pd.concat([frame, calendar(3)]), KEYS | {"window.horizon": 8})
    for week in AHEAD[:6]:
        result.update(pd.DataFrame({"date": [week], "item": "b", "sales": 40, "price": 7, "promotion": 0}))
    rows = result.predictor("echo").prepare(None, None, 8, "b").outlook.data
    assert rows.covariate("price").values[-8:].tolist() == [7] * 8


def test_a_plan_sent_again_gives_way_to_what_happened():
    result = run(promoted(), KEYS)
    result.update(complete(8))
    result.update(calendar(0).assign(sales=200))
    result.update(complete(8))
    data = result.history_so_far
    assert result.updates == 2 and data.covariate("promotion").values[data.observed[1][0] - 1] == 1


def test_a_calendar_may_reach_far_ahead(trained):
    far = calendar(1).assign(date=pd.Timestamp("2024-12-16"))
    pd.testing.assert_frame_equal(
        trained.predict(pd.concat([calendar(1), far])), trained.predict(calendar(1))
    )
