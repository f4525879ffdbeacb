"""`scope: joint`, on a simulated chain in which each series repeats the one before it a step later."""

import numpy as np
import pandas as pd
import pytest

import crosscast
from crosscast import UserError, nn
from support import of, run

pytestmark = pytest.mark.torch
JOINT = {"training.scope": "joint", "window.lookback": 4, "training.refit": False}
SMALL = JOINT | {"model": {"name": "graph_wavenet", "hidden": 8}, "training.steps": 10, "window.horizon": 2}


class Neighbours(nn.Network):
    """A linear map of a series' window and of those that link to it."""

    uses, joint = ("links",), True

    def __init__(self, task):
        self.task, self.linear = task, nn.TimeLinear(2 * task.lookback, task.horizon, task.outputs)

    def __call__(self, context, batch):
        ops = context.ops
        seen = nn.group_series(ops, (batch.history * batch.observed)[..., 0], self.task)
        upstream = nn.ungroup_series(ops, ops.constant(self.task.adjacency.T) @ seen)
        return self.linear(context, ops.concat([batch.history, upstream[..., None]], 1))


def chain(days=200, count=4):
    noise = np.random.default_rng(0).normal(100, 10, days + count).round(1)
    dates = pd.date_range("2024-01-01", periods=days)
    return pd.concat(
        [
            pd.DataFrame({"date": dates, "item": f"s{index}", "sales": noise[count - index :][:days]})
            for index in range(count)
        ],
        ignore_index=True,
    )


def ragged():
    """One starts late, one only in the test, one ends early, and one has gaps, a spike and a stale end."""
    frame = chain(count=6)
    day, item = frame.groupby("item").cumcount(), frame["item"]
    frame.loc[(item == "s4") & (day == 170), "sales"] = 1e5
    absent = ((item == "s1") & (day < 90)) | ((item == "s2") & (day < 175)) | ((item == "s3") & (day > 100))
    return frame[~(absent | ((item == "s4") & ((day % 13 == 5) | (day > 196))))]


@pytest.fixture
def links(here):
    (here / "links.csv").write_text("from,to\ns0,s1\ns1,s2\ns2,s3\n")
    return {"data.links": "links.csv"}


def test_a_series_is_forecast_from_the_one_that_links_to_it(links):
    settings = {"model": Neighbours, "training.steps": 500, "training.learning_rate": 0.02}
    frame = chain()
    result = run(
        frame[frame["item"] != "s0"].pipe(lambda rest: pd.concat([rest, frame[:200]])),
        JOINT | links | settings | {"features.center": "none"},
    )
    errors = (
        of(result.predictions, "neighbours")
        .eval("error = abs(forecast - actual)")
        .groupby("series")["error"]
        .mean()
    )
    assert errors["s0"] > 5 and (errors[["s1", "s2", "s3"]] < 1.5).all()


@pytest.mark.parametrize("more", [{}, {"training.loss": "student_t", "training.strategy": "recursive"}])
def test_one_series_gets_the_numbers_that_it_gets_among_all(links, more):
    result = run(ragged(), SMALL | links | more | {"quantiles": [0.9], "window.stride": 7})
    saved, every = of(result.forecast, "graph_wavenet"), result.predict(model="graph_wavenet")
    assert set(every["series"]) == {"s0", "s1", "s2", "s4", "s5"}
    np.testing.assert_allclose(every[["forecast", "q0.9"]], saved[["forecast", "q0.9"]], rtol=1e-4)
    for name in "s1", "s4":
        alone = result.predict(model="graph_wavenet", series=name)
        pd.testing.assert_frame_equal(alone, every[every["series"] == name].reset_index(drop=True))
    assert any('not trained on "s2"' in each for each in result.manifest.notes)


def test_a_test_forecast_sees_nothing_after_its_origin(links):
    frame, cut = ragged(), pd.Timestamp("2024-06-19")  # the day of the spike
    changed = frame.assign(sales=frame["sales"].where(frame["date"] <= cut, 1e5))
    results = [run(each, SMALL | links) for each in (frame, changed)]
    one, other = (
        of(each.predictions, "graph_wavenet").query("origin <= @cut", local_dict={"cut": cut})
        for each in results
    )
    np.testing.assert_allclose(one["forecast"], other["forecast"], rtol=1e-6)
    replayed = results[0].predict(model="graph_wavenet", at=cut).merge(one, on=["series", "origin", "time"])
    assert len(replayed) > 4
    np.testing.assert_allclose(replayed["forecast_x"], replayed["forecast_y"], rtol=1e-5)


def test_training_never_learns_from_a_series_validation_rows(links):
    frame = chain()
    frame = frame[(frame["item"] != "s0") | (frame["date"] < "2024-06-01")]
    settings = JOINT | {
        "model": "stid",
        "training.steps": 10,
        "training.patience": "none",
        "split.by": "series",
    }
    settings |= {"split.catch_up": False, "split.test": 0, "split.validation": 20}
    held_out = (frame["item"] == "s0") & (frame["date"] >= "2024-05-12")
    one, other = (
        next(iter(run(each, settings).predictor("stid").model.parts.values())).arrays[
            "weights/0/window.weight"
        ]
        for each in (frame, frame.assign(sales=frame["sales"] + 5 * held_out))
    )
    np.testing.assert_array_equal(one, other)


def test_new_rows_updates_and_retraining_keep_the_links(links, here):
    frame = chain()
    earlier, later = frame[frame["date"] < "2024-07-10"], frame[frame["date"] >= "2024-07-10"]
    result = run(earlier, SMALL | links | {"training.refit": True})
    (here / "links.csv").unlink()
    newcomer = later[later["item"] == "s0"].assign(item="a")
    table = result.predict(pd.concat([later, newcomer]), model="graph_wavenet")
    assert (table.query("series == 'a'")["forecast"] == newcomer["sales"].iloc[-1]).all()
    np.testing.assert_allclose(
        table["forecast"][:8], result.predict(later, model="graph_wavenet")["forecast"]
    )
    result.update(later, retrain=True)
    assert len(crosscast.load(result.folder).predictor("graph_wavenet").recipe.links) == 3
    with pytest.raises(UserError, match="none for a launch"):
        result.predict(model="graph_wavenet", like={"new": "s0"})


def test_what_has_no_effect_is_pointed_out(links):
    notes = run(chain(), JOINT | links | {"model": ["dlinear", "ridge"], "training.steps": 1}).manifest.notes
    assert "dlinear cannot use data.links, and runs without." in notes
    assert "dlinear reads each series alone, so `scope: joint` changes only its batches." in notes
    assert "ridge is no network, and runs without training.scope." in notes
    with pytest.raises(UserError, match="Remove `gaps: ignore`"):
        run(ragged(), SMALL | {"data.gaps": "ignore"})
