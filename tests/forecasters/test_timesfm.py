import numpy as np
import pytest

from crosscast import UserError
from crosscast.check import MODEL_CHECKS, check_model
from forecasters.checkpoints import tiny_chronos, tiny_timesfm
from forecasters.rig import HORIZON, Rig, shops

pytestmark = pytest.mark.extras
LEVELS = [0.1, 0.9]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return {"name": "timesfm", "checkpoint": tiny_timesfm(tmp_path_factory.mktemp("timesfm"))}


@pytest.fixture(scope="module")
def library(tiny):
    """[8 steps, 3] The quantiles at 0.1, 0.5 and 0.9 that transformers gives for one series, unsorted."""
    import torch
    from transformers import TimesFm2_5ModelForPrediction

    network = TimesFm2_5ModelForPrediction.from_pretrained(tiny["checkpoint"])
    return torch.no_grad()(
        lambda values: network([torch.tensor(values).float()]).full_predictions[0, :, [1, 5, 9]].numpy()
    )


def assert_close(found, expected):
    np.testing.assert_allclose(found, np.sort(expected), rtol=1e-3, atol=1e-3)


def test_each_target_gets_the_librarys_quantiles_from_its_context(tiny, library):
    rig = Rig(tiny | {"context": 50}, data={"target": ["sales", "price"]}, quantiles=LEVELS)
    found = rig.forecast(rig.fit()).quantiles
    for place in 0, -1:
        for target, values in enumerate(rig.data.values[: rig.origins[place] + 1].T):
            assert_close(found[place, :, target], library(values[-50:])[:HORIZON])


def test_a_negative_series_does_not_lift_the_floor_of_another(tiny, library):
    table = shops()
    table["sales"] = np.where(table["shop"] == "a", 9.0 * (table.index % 5 == 0), table["sales"] - 80)
    rig = Rig(tiny, table, quantiles=LEVELS)
    found = rig.forecast(rig.fit()).quantiles[:, :, 0]
    assert found[0].min() == 0 > found[-1].min()
    assert_close(found[0], library(rig.data.values[: rig.origins[0] + 1, 0])[:HORIZON])


def test_gaps_are_bridged_and_a_last_one_is_forecast_across(tiny, library):
    rig = Rig(tiny, quantiles=LEVELS)
    origin, sales = rig.origins[0], rig.data.values[:, 0]
    sales[[0, 1, 90, origin - 1, origin]] = np.nan
    filled = sales[2 : origin - 1].copy()
    filled[88] = (sales[89] + sales[91]) / 2
    assert_close(rig.forecast(rig.fit()).quantiles[0, :, 0], library(filled)[2 : 2 + HORIZON])


def test_a_blank_or_constant_context_gives_the_last_value(tiny):
    rig = Rig(tiny | {"context": 10})
    sales, (first, last) = rig.data.values[:, 0], rig.origins[[0, -1]]
    sales[first - 9 : first + 1], sales[last - 9 : last + 1] = np.nan, 5
    forecast = rig.forecast(rig.fit())
    np.testing.assert_allclose(forecast.point[[0, -1], :, 0].T, [[sales[first - 10], 5]] * HORIZON)
    assert "repeats the last value where 10 steps hold none" in forecast.notes[0]


def test_a_long_horizon_goes_on_from_the_median(tiny, library):
    rig = Rig(tiny, quantiles=LEVELS, window={"horizon": 12})
    forecast, history = rig.forecast(rig.fit()), rig.data.values[: rig.origins[0] + 1, 0]
    first = library(history)
    assert_close(
        forecast.quantiles[0, :, 0], np.vstack([first, library(np.append(history, first[:, 1]))[:4]])
    )
    assert "trained for 8 steps" in forecast.notes[0]


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-3), ("bfloat16", 1)])
def test_a_large_level_blurs_nothing(tiny, precision, tolerance):
    table = shops()
    low, high = Rig(tiny), Rig(tiny | {"precision": precision}, table.assign(sales=table["sales"] + 1e9))
    difference = np.abs(high.forecast(high.fit()).point - 1e9 - low.forecast(low.fit()).point).max()
    assert difference < tolerance and (difference > 1e-3) == (precision == "bfloat16")


def test_covariates_get_a_note(tiny):
    assert "timesfm cannot use price, and runs without." in Rig(tiny, data={"future": "price"}).notes


def test_it_conforms(tiny):
    options = {"checkpoint": tiny["checkpoint"]}
    assert sum(check_model("timesfm", check, options=options) for check in MODEL_CHECKS) == 4


def test_another_kind_of_checkpoint_is_refused(tmp_path):
    rig = Rig({"name": "timesfm", "checkpoint": tiny_chronos(tmp_path)})
    with pytest.raises(UserError, match=r"not TimesFM 2\.5"):
        rig.forecast(rig.fit())
