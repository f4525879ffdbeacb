import pandas as pd
import pytest

from support import Echo, of, run, scores, shop

pytestmark = pytest.mark.usefixtures("here")
ROLES = {"data.future": ["price"], "data.past": ["visits", "sky"], "data.static": ["size"]}


@pytest.mark.parametrize("scope", ["global", "per_series"])
def test_only_the_covariate_that_drives_the_target_matters(scope):
    settings = ROLES | {"training.scope": scope}
    result = run(shop((300,) * 3), settings | {"report.importance": True})
    table = pd.read_csv(result.folder / "importance.csv")
    worsening = table.groupby("covariate")["worsening"].mean()
    assert worsening["price"] > 100 and worsening.drop("price").abs().max() < 25
    assert ("size" in worsening) == (scope == "global")
    assert table["score"].to_numpy() == pytest.approx(
        result.metrics["mae"][0]
    )  # the scored model, not the refit

    plain = run(shop((300,) * 3), settings)
    pd.testing.assert_frame_equal(scores(result), scores(plain))
    pd.testing.assert_frame_equal(result.forecast, plain.forecast)
    assert not (plain.folder / "importance.csv").exists()


def test_an_ensemble_loses_only_through_the_members_that_read_a_covariate():
    blind = {"name": Echo, "label": "blind", "features": {"covariates": ["visits"]}}
    settings = ROLES | {"report.importance": True, "split.validation": 0}
    models = [
        Echo,
        {"name": "ensemble", "members": [Echo, blind]},
        {"name": "ensemble", "label": "same", "members": [Echo]},
    ]
    result = run(shop((300,) * 3), settings | {"model": models})
    table = pd.read_csv(result.folder / "importance.csv")
    alone, mixed, same = (of(table, each).drop(columns="model") for each in ("echo", "ensemble", "same"))
    pd.testing.assert_frame_equal(same, alone)
    assert mixed["score"].to_numpy() == pytest.approx(of(result.metrics, "ensemble")["mae"][0])
    price, price_alone = (each.query("covariate == 'price'")["worsening"].mean() for each in (mixed, alone))
    assert 25 < price < price_alone / 2


@pytest.mark.parametrize("settings", [{}, ROLES | {"split.test": 0}])
def test_with_nothing_to_measure_it_says_so(settings):
    notes = run(shop(), settings | {"report.importance": True}).manifest.notes
    assert any("nothing to measure" in note for note in notes)
