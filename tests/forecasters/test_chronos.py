import numpy as np
import pytest

from crosscast import UserError
from crosscast.check import MODEL_CHECKS, check_model
from crosscast_pretrained.quantiles import mean_of
from forecasters.checkpoints import tiny_chronos
from forecasters.rig import HORIZON, Rig, shops

pytestmark = pytest.mark.extras
BOLT = {"name": "chronos", "checkpoint": "amazon/chronos-bolt-tiny"}


@pytest.fixture(scope="module", params=[2, 3])
def untrained(request, tmp_path_factory):
    return {"name": "chronos", "checkpoint": tiny_chronos(tmp_path_factory.mktemp("chronos"), request.param)}


def test_bolt_gives_the_quantiles_of_its_pipeline_and_says_that_it_ignores_covariates():
    import torch
    from chronos import BaseChronosPipeline

    rig = Rig(BOLT | {"context": 50}, data={"future": "price"}, quantiles=[0.1, 0.9])
    model, origin = rig.fit(), rig.origins[0]
    context = torch.tensor(rig.data.values[origin - 49 : origin + 1].T)
    pipeline = BaseChronosPipeline.from_pretrained(BOLT["checkpoint"])
    expected, _ = pipeline.predict_quantiles(context, HORIZON, [0.1, 0.5, 0.9])
    np.testing.assert_allclose(rig.forecast(model).quantiles[0, :, 0], expected[0], rtol=1e-4)
    assert "cannot use price" in model.notes[0]


def test_what_a_checkpoint_was_not_trained_for_is_a_note_and_no_warning(caplog, recwarn):
    rig = Rig(BOLT, shops(days=400), quantiles=[0.05, 0.1, 0.9], window={"horizon": 70}, split={"test": 70})
    model = rig.fit()
    quantiles = rig.forecast(model).quantiles
    np.testing.assert_array_equal(quantiles[..., 0], quantiles[..., 1])
    assert "0.1 to 0.9 only, and gives the nearest for 0.05" in model.notes[0]
    assert "trained for 64 steps" in model.notes[1]
    assert not [each for each in caplog.records if "chronos" in each.pathname]
    assert not [each for each in recwarn if "chronos" in each.filename]


def test_later_generations_read_covariates_of_their_own_origin_only(untrained):
    table = shops()
    table["sky"] = np.where(table.index % 3, "clear", "rain")
    table.loc[table.index >= 235, "sky"] = "snow"
    rig = Rig(untrained, table, data={"future": "price", "past": "sky"}, quantiles=[0.1, 0.9])
    model, first = rig.fit(), rig.origins[:1]
    together = rig.forecast(model).quantiles
    assert together.shape == (len(rig.origins), HORIZON, 1, 3) and (np.diff(together) >= 0).all()
    alone = rig.forecast(model, rig.data.hidden_from(rig.fold.test_start), first).quantiles
    np.testing.assert_allclose(alone, together[:1], rtol=1e-4)
    rig.data.covariate("price").values[first + 1] = 20
    assert not np.allclose(rig.forecast(model, origins=first).quantiles, alone, rtol=1e-4)


@pytest.mark.parametrize("check", MODEL_CHECKS)
def test_bolt_conforms_although_it_reads_no_covariates(check):
    check_model("chronos", check, options={"checkpoint": BOLT["checkpoint"]}, skip=pytest.skip)


def test_a_folder_without_a_model_is_named(tmp_path):
    rig = Rig({"name": "chronos", "checkpoint": str(tmp_path)})
    with pytest.raises(UserError, match="chronos cannot load"):
        rig.forecast(rig.fit())


def test_an_ensemble_that_holds_it_runs_where_torch_does():
    assert Rig({"name": "ensemble", "members": [BOLT, "naive"]}).recipe.framework == "torch"


@pytest.mark.parametrize("quantiles", [[], [0.15, 0.9]])
def test_the_mean_comes_from_all_the_checkpoints_quantiles(untrained, quantiles):
    from chronos import BaseChronosPipeline

    rig = Rig(untrained, metrics=["rmse"], quantiles=quantiles)
    model, pipeline = rig.fit(), BaseChronosPipeline.from_pretrained(untrained["checkpoint"])
    forecast, inputs = rig.forecast(model), [rig.data.values[: rig.origins[0] + 1].T]
    (deciles,), _ = pipeline.predict_quantiles(inputs, HORIZON)
    assert model.statistic == forecast.statistic == "mean"
    np.testing.assert_allclose(forecast.point[0].T, mean_of(deciles.numpy(), pipeline.quantiles), rtol=1e-4)
    if quantiles:
        (expected,), _ = pipeline.predict_quantiles(inputs, HORIZON, [0.15, 0.5, 0.9])
        np.testing.assert_allclose(forecast.quantiles[0, :, 0], np.sort(expected[0]), rtol=1e-4)


def test_bfloat16_keeps_small_changes_in_a_large_level(untrained):
    table = shops()
    table["sales"] += 100_000
    exact, rounded = (Rig(untrained | {"precision": each}, table) for each in ("float32", "bfloat16"))
    difference = np.abs(exact.forecast(exact.fit()).point - rounded.forecast(rounded.fit()).point)
    assert 0 < difference.max() < 2
