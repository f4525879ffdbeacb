"""A folder saved by each released format must keep opening, whole. Never write these folders again.

They hold simulated sales. Only report.html was removed, for its size.
"""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import crosscast
from crosscast.report import write_report
from crosscast.store.manifest import FORMAT_VERSION
from crosscast.store.stored_data import _grid
from support import of, run, shop

MODELS = ["lstm", "each", "ridge", "gradient_boosting", "ensemble", "naive", "seasonal_naive"]
ADDED_BASELINES = {1: [], 2: ["recent_mean"]}


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def saved(request, tmp_path):
    folder = shutil.copytree(Path(__file__).with_name(f"format_{request.param}"), tmp_path / "run")
    loaded = crosscast.load(folder)
    assert loaded.manifest.format_version == request.param
    return loaded


def test_its_tables_open(saved):
    errors = saved.predictions.eval("abs(forecast - actual)").groupby(saved.predictions["model"]).mean()
    np.testing.assert_allclose(errors[saved.metrics["model"]], saved.metrics["mae"])
    assert list(saved.metrics["model"]) == MODELS + ADDED_BASELINES[saved.manifest.format_version]
    assert list(saved.alerts) == ["series", "time", "kind", "detail"]
    assert set(saved.history["model"]) == {"lstm", "each"}
    assert set(saved.metrics_by_series["series"]) == {"1", "2"}
    assert set(saved.metrics_by_step["step"]) == {1, 2, 3}
    assert saved.experiment.data.future == ["price", "feat_main_page"]


def test_each_model_predicts_what_it_did(saved):
    for model in saved.metrics["model"]:
        then, now = saved.forecast[saved.forecast["model"] == model], saved.predict(model=model)
        assert len(now) == 6
        assert list(now["time"]) == list(then["time"])
        columns = ["forecast", "q0.1", "q0.9"]
        np.testing.assert_allclose(now[columns], then[columns], rtol=1e-5, err_msg=model)


def test_business_days_of_format_1():
    facts = {
        "frequency": "B",
        "first": "2021-01-06T16:00",
        "unit": "business_day",
        "size": 1,
        "timezone": None,
    }
    assert list(_grid(facts).times(np.arange(9))) == list(pd.date_range(facts["first"], periods=9, freq="B"))


def test_an_older_format_is_not_resumed(tmp_path):
    folder = shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "run")
    with pytest.raises(crosscast.UserError, match="an older Crosscast began it"):
        run(shop(), out=folder, resume=True)
    assert crosscast.load(folder).manifest.format_version == 1


def test_its_report_can_be_drawn_again(saved):
    write_report(saved)
    assert saved.verdict.headline in (saved.folder / "report.html").read_text(encoding="utf-8")


def test_it_can_be_updated(saved):
    data, model = saved.experiment.data, saved.followed[0]
    issued = of(saved.forecast.query("step == 1"), model)
    names = {"series": data.series[0], "time": data.time[0], "forecast": data.target[0]}
    rows = issued[list(names)].rename(columns=names)
    expected = saved.predict(rows, horizon=1)
    assert saved.update(rows).added == len(rows) > 0
    np.testing.assert_allclose(of(saved.track, model)["forecast"], issued["forecast"], rtol=1e-4)
    pd.testing.assert_frame_equal(saved.predict(horizon=1), expected)
    write_report(saved)
    assert "<h2>Updates</h2>" in (saved.folder / "report.html").read_text(encoding="utf-8")
