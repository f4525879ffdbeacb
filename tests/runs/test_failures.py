"""Jobs that fail, and `resume`, within one process."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import crosscast
from crosscast import JobError, UserError
from crosscast.evaluate import division
from support import BASELINES, Echo, run, scores, shop

pytestmark = pytest.mark.usefixtures("here")


class Fragile(Echo):
    """It fails on item0 in the way that the file `fault` names, and lists its series in `trained`."""

    fault = None

    def fit(self, data, fold, runtime):
        self.fault = Path("fault").read_text() if Path("fault").exists() and "item0" in data.series else None
        if self.fault == "interrupt":
            raise KeyboardInterrupt
        if self.fault == "raise":
            raise RuntimeError("it broke")
        with Path("trained").open("a") as file:
            print(*data.series, file=file)
        super().fit(data, fold, runtime)

    def forecast(self, data, origins, horizon):
        forecast = super().forecast(data, origins, horizon)
        values = forecast.point[..., None]
        return {"nan": values * np.nan, "shape": values.repeat(2, -1)}.get(self.fault, forecast)


BOTH = {"model": [Echo, Fragile]}


@pytest.mark.parametrize(
    ("fault", "cause"), [("raise", "RuntimeError: it broke"), ("nan", "not finite"), ("shape", "has shape")]
)
def test_one_job_fails_and_the_others_finish(caplog, fault, cause):
    Path("fault").write_text(fault)
    result = run(shop(), BOTH)
    assert result.metrics["model"].tolist() == ["echo", *BASELINES]
    assert cause in result.manifest.jobs[1].error
    assert cause in caplog.text
    with pytest.raises(UserError, match='no saved model "fragile"'):
        result.predict(model="fragile")


def test_a_model_that_failed_on_a_fold_is_not_ranked_on_the_others():
    class Late(Echo):
        def fit(self, data, fold, runtime):
            assert fold.test_start[0] > 60
            super().fit(data, fold, runtime)

    experiment = {"data": {"target": "sales"}, "split": {"test": 5, "folds": 2}, "executor": "inline"}
    result = crosscast.run(experiment | {"model": Late}, shop((70,)))
    assert result.metrics.query("model == 'late'")["fold"].tolist() == [1]
    assert result.leaderboard.set_index("model")["mae"].isna().to_dict()["late"]
    assert result.leaderboard["model"].iloc[-1] == "late"
    assert (result.folder / "report.html").exists()


def test_a_run_with_only_its_baselines_left_raises():
    Path("fault").write_text("raise")
    with pytest.raises(JobError, match="it broke"):
        run(shop(), {"model": Fragile})


def test_resume_repeats_only_the_part_that_failed(monkeypatch):
    monkeypatch.setattr(division, "MOST_SERIES_PER_CALL", 1)
    settings = BOTH | {"training.scope": "per_series"}
    expected = run(shop(), settings)
    Path("fault").write_text("raise")
    (details,) = (run(shop(), settings, out="out").folder / "errors").iterdir()
    assert 'raise RuntimeError("it broke")' in details.read_text()
    for name in ("fault", "trained"):
        Path(name).unlink()

    resumed = run(shop(), settings, out="out", resume=True)

    assert set(Path("trained").read_text().split()) == {"item0"}
    assert not details.exists()
    pd.testing.assert_frame_equal(scores(resumed), scores(expected))
    pd.testing.assert_frame_equal(resumed.predict(model="fragile"), expected.predict(model="fragile"))


@pytest.fixture
def interrupted(here):
    Path("fault").write_text("interrupt")
    with pytest.raises(KeyboardInterrupt):
        run(shop(), BOTH, out="out")
    Path("fault").unlink()


@pytest.mark.usefixtures("interrupted")
def test_an_unfinished_run_says_how_to_go_on():
    with pytest.raises(UserError, match=r"unfinished.*--resume"):
        crosscast.load("out")
    with pytest.raises(UserError, match="Add --resume"):
        run(shop(), BOTH, out="out")


@pytest.mark.usefixtures("interrupted")
def test_resume_refuses_changed_data_or_settings():
    for frame, settings, message in [
        (shop(seed=1), {}, "the data has changed"),
        (shop(), {"window.horizon": 2}, "window.horizon changed"),
        (shop(), {"model.echo.lookback": 3}, "model.echo.lookback changed"),
    ]:
        with pytest.raises(UserError, match=message):
            run(frame, BOTH | settings, out="out", resume=True)
    assert run(shop(), BOTH, out="out", resume=True).manifest.succeeded


def test_resuming_a_finished_run_changes_nothing():
    def files():
        return {each: each.stat().st_mtime_ns for each in Path("out").rglob("*")}

    run(shop(), out="out")
    before = files()
    run(shop(), out="out", resume=True)
    with pytest.raises(UserError, match="cannot resume"):
        run(shop(seed=1), out="out", resume=True)
    assert files() == before


def test_resume_keeps_a_future_csv_that_was_filled_in():
    settings = BOTH | {"data.future": "price"}
    Path("fault").write_text("raise")
    file = run(shop(), settings, out="out").folder / "future.csv"
    file.write_text("an hour's typing")
    run(shop(), settings, out="out", resume=True)
    assert file.read_text() == "an hour's typing"
