import importlib
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import crosscast
from crosscast import Forecaster, UserError
from support import Echo, of, run, shop, single

pytestmark = pytest.mark.usefixtures("here")

MODEL = """
from crosscast.models.series import SeriesModel

class Shifted(SeriesModel):
    def predict(self, histories):
        return histories.latest() + {shift}
"""


def test_a_script_needs_no_main_guard():
    Path("script.py").write_text(
        MODEL.format(shift=5) + "import crosscast, pandas\nprint('started')\n"
        "frame = pandas.DataFrame({'y': range(30)}, pandas.date_range('2024', periods=30))\n"
        "result = crosscast.run({'data': {'target': 'y'}, 'model': Shifted}, frame)\n"
        "print(result.forecast['forecast'][0])\n"
    )
    finished = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, check=True)
    assert (finished.stdout.split(), finished.stderr) == (["started", "34.0"], "")


@pytest.mark.parametrize("report", [True, False])
def test_the_report_can_be_left_out(report):
    result = crosscast.run({"data": {"target": "sales"}, "model": "naive"}, single(range(30)), report=report)
    assert (result.folder / "report.html").exists() == report
    assert crosscast.load(result.folder).verdict


def test_a_waiting_worker_runs_the_model_as_it_is_now(here, monkeypatch):
    monkeypatch.syspath_prepend(here)
    for shift in (1, 10):
        Path("edited.py").write_text(MODEL.format(shift=shift))
        monkeypatch.delitem(sys.modules, "edited", raising=False)
        importlib.invalidate_caches()
        model = importlib.import_module("edited").Shifted
        result = run(single(np.arange(30.0)), {"model": model, "executor": {"workers": 1}})
        assert result.forecast["forecast"][0] == 29 + shift


def test_runs_in_two_threads_keep_their_own_notes():
    both_begun = Barrier(2, timeout=60)

    class Waiting(Echo):
        def forecast(self, data, origins, horizon):
            both_begun.wait()
            return super().forecast(data, origins, horizon)

    def one(client):
        frame = shop((70, 70, 3)).assign(item=lambda table: f"{client}_" + table["item"])
        experiment = {"data": {"target": "sales", "series": "item"}, "model": Waiting, "executor": "inline"}
        return crosscast.run(experiment, frame, out=client)

    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(one, ["north", "south"]))
    for result, own, other in zip(results, ["north", "south"], ["south", "north"], strict=True):
        for text in (" ".join(result.manifest.notes), (result.folder / "report.html").read_text("utf-8")):
            assert f"{own}_item2" in text and f"{other}_item" not in text


def test_data_as_a_table_a_series_or_files():
    frame = single(np.arange(40.0))
    frame[:20].to_csv("a.csv", index=False)
    frame[20:].to_csv("b.csv", index=False)
    experiment = crosscast.Experiment(data={"target": "sales"}, model="naive")
    for data in (
        frame,
        frame.set_index("date"),
        frame.set_index("date")["sales"],
        ("a.csv", Path("b.csv")),
        "*.csv",
    ):
        assert crosscast.run(experiment, data).forecast.loc[0, ["time", "forecast"]].tolist() == [
            pd.Timestamp("2020-02-10"),
            39,
        ]
    with pytest.raises(UserError, match="must be a pandas DataFrame"):
        crosscast.run(experiment, np.arange(40))


def test_the_callers_table_is_left_alone():
    frame = shop()
    run(frame).predict(frame)
    pd.testing.assert_frame_equal(frame, shop())


def test_a_class_is_addressed_by_its_name_in_settings():
    assert run(shop(), {"model.echo.lookback": 3}).predictor("echo").recipe.lookback == 3


def test_the_leaderboard_ranks_by_the_first_metric():
    result = run(shop(), {"metrics": ["r2", "mae"], "data.future": "price", "split.folds": 2})
    board = result.leaderboard
    assert board["model"][0] == "echo" and board["r2"].is_monotonic_decreasing
    assert board["mae"][0] == pytest.approx(of(result.metrics)["mae"].mean())
    assert board["gain"][0] > 0 == board["gain"][1]


def test_forecaster_is_an_estimator(here, caplog):
    forecaster = Forecaster(Echo, target="sales", series="item", future="price", horizon=2)
    with pytest.raises(NotFittedError):
        forecaster.predict()
    copy = clone(forecaster).set_params(horizon=np.int64(3))
    assert copy.get_params() == forecaster.get_params() | {"horizon": 3}

    frame = shop()
    known = frame["date"] < "2024-03-29"
    restored = pickle.loads(pickle.dumps(copy.fit(frame[known])))
    forecast = restored.predict(frame[~known].drop(columns="sales"))

    np.testing.assert_allclose(forecast["forecast"], frame["sales"][~known], rtol=0.25)
    assert (list(here.iterdir()), caplog.text) == ([], "")


def test_forecaster_takes_a_series_or_x_and_y():
    frame = single(np.arange(30.0))
    for arguments in ((frame.set_index("date")["sales"],), (frame[["date"]], frame["sales"].to_numpy())):
        assert Forecaster("naive", horizon=2).fit(*arguments).predict()["forecast"].tolist() == [29, 29]
    with pytest.raises(UserError, match="name the column"):
        Forecaster("naive").fit(frame)
