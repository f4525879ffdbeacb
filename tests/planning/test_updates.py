import os
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import crosscast
from support import of, run, shop, single

pytestmark = pytest.mark.usefixtures("here")
KEYS = {"window.horizon": 3, "quantiles": [0.1, 0.9], "training.refit": False, "split.validation": 30}
CELL = ["model", "series", "origin", "time"]


def split(frame, days):
    """The rows before the last so many times, and those of each of them."""
    times = np.sort(frame["date"].unique())[-days:]
    return frame[frame["date"] < times[0]], [frame[frame["date"] == each] for each in times]


def started(frame, days, **keys):
    history, later = split(frame, days)
    return run(history, {"window.horizon": 3} | keys), later


def published(folder):
    return {each.name: each.read_bytes() for each in Path(folder).glob("*.csv") if each.name != "metrics.csv"}


def assert_same_as_backtest(updated, backtest):
    followed = backtest.predictions[backtest.predictions["model"].isin(updated.followed)]
    both = followed.merge(updated.track, "left", CELL, suffixes=("", "_tracked"))
    assert set(both["model"]) == {"echo", "naive"}
    for name in "actual", "forecast", "q0.1", "q0.9":
        np.testing.assert_allclose(both[f"{name}_tracked"], both[name], rtol=1e-6)


@pytest.mark.parametrize("levels", [[], ["total"]])
def test_twelve_updates_are_one_backtest(levels):
    frame, keys = shop((150,) * 3), KEYS | {"hierarchy": levels}
    frame.loc[143, "sales"] *= 5  # a spike, which the model ignores and the baseline repeats
    history, later = split(frame, 12)
    result = run(history, keys | {"split.test": 0})
    for rows in later:
        result.update(rows)
    assert_same_as_backtest(result, run(frame, keys | {"split.test": 12}))
    np.testing.assert_allclose(of(result.forecast)["forecast"], result.predict(model="echo")["forecast"])


def test_the_same_rows_twice_change_nothing():
    result, later = started(shop(), 2)
    assert [result.update(rows).added for rows in later] == [3, 3]
    before = published(result.folder)
    assert [result.update(rows).added for rows in (later[1], later[0], shop())] == [0, 0, 0]
    assert published(result.folder) == before and result.updates == 2


def test_rows_without_times_are_not_added_twice():
    result = run(shop()[["item", "sales"]], {"data.time": False})
    rows = pd.DataFrame({"item": ["item0", "item1", "item2"], "sales": [30, 60, 90]})
    assert [result.update(each).added for each in (rows, rows, rows.assign(sales=50))] == [3, 0, 3]


def test_a_correction_replaces_the_value_and_its_alert():
    result, later = started(shop(), 2)
    wrong = result.update(later[0].assign(sales=later[0]["sales"] * [1, 20, 1]))
    assert wrong.alerts.query("kind == 'outside_forecast'")["series"].tolist() == ["item1"]
    issued = result.track["forecast"].tolist()
    assert result.update(later[0]).corrected == 1
    assert not len(result.alerts) and result.track["forecast"].tolist() == issued
    assert of(result.track)["actual"].tolist() == later[0]["sales"].tolist()


def test_bad_rows_lose_nothing():
    result, later = started(shop(), 2)
    result.update(later[0])
    before = published(result.folder)
    with pytest.raises(crosscast.UserError):
        result.update(later[1].assign(sales="many"))
    assert published(result.folder) == before and result.update(later[1]).added == 3


def test_the_latest_update_can_be_undone():
    result, later = started(shop(), 3)
    for rows in later[:2]:
        result.update(rows)
    before = published(result.folder)
    result.update(later[2].assign(date="2024-04-30", item=["item0", "item1", "itme2"]))
    result.update(undo=True)
    assert published(result.folder) == before
    result.update(undo=True)
    assert published(result.folder) == before
    with pytest.raises(crosscast.UserError, match="Undo first"):
        result.update(later[2], undo=True)
    assert result.update(later[2]).added == 3


def test_the_first_update_can_be_undone_too(runexp):
    history, later = split(shop(), 1)
    result = crosscast.run({"data": {"target": "sales", "series": "item"}, "model": "naive"}, history)
    result.update(later[0])
    result.update(undo=True)
    assert not len(result.track) and result.update(later[0]).added == 3


def test_an_hour_that_the_clocks_repeat_arrives_row_by_row():
    times = pd.date_range("2024-10-20", "2024-10-27 03:00", freq="30min", tz="Europe/London")
    frame = pd.DataFrame({"date": times.tz_localize(None), "sales": np.arange(len(times))})
    result = run(frame[:-8], {"model": "naive", "data.timezone": "Europe/London"})
    for row in np.repeat(frame.index[-8:], 2):
        result.update(frame.loc[[row]])
    assert result.history_so_far.values[: len(frame), 0].tolist() == frame["sales"].tolist()


def test_an_old_correction_does_not_make_zeros_of_unsent_days():
    frame = shop()
    result, later = started(frame, 2, **{"data.gaps": "zero"})
    assert result.update(pd.concat([frame[50:51].assign(sales=7), later[1]])).added == 3


def test_a_fault_within_a_batch_is_found_and_one_time_of_day_is_no_verdict():
    frame = single(np.random.default_rng(0).poisson(200, 24 * 40), frequency="h")
    frame.loc[24 * 38 + 8 : 24 * 38 + 16, "sales"] = 77
    result = run(frame[: 24 * 34], {"model": "naive", "window.horizon": 2})
    updates = [result.update(frame[24 * day :][:24]) for day in range(34, 40)]
    assert result.alerts.query("kind == 'stuck'")["detail"].tolist() == ["sales stayed at 77 for 9 steps"]
    assert not updates[-1].standing.judged


def test_a_series_cannot_move_to_another_aggregate():
    result, later = started(shop(), 1, hierarchy="size", **{"data.static": "size"})
    with pytest.raises(crosscast.UserError, match='size of "item1" changes from large to small'):
        result.update(later[0].assign(size="small"))


def test_stuck_and_silent_detectors_and_a_new_one():
    frame = shop((120,) * 3)
    frame.loc[112:119, "sales"] = 30.0
    result, later = started(frame, 8)
    for rows in later:
        result.update(rows.replace({"item2": "item9"}))
    kinds = result.alerts.query("kind != 'outside_forecast'")
    assert kinds[["series", "kind"]].to_numpy().tolist() == [["item0", "stuck"], ["item2", "stale"]]
    assert "item9" in set(result.track["series"])


@pytest.mark.parametrize("changed", [False, True])
def test_it_says_when_accuracy_has_fallen(changed):
    frame = shop((200,) * 3)
    late = frame["date"] > "2024-03-17"
    frame["sales"] += changed * late * np.random.default_rng(0).normal(0, 30, len(frame))
    result, later = started(frame, 14)
    updates = [result.update(rows) for rows in later]
    assert not updates[0].standing.judged and updates[-1].standing.judged
    assert any(each.standing.behind_backtest for each in updates) == changed
    recent = of(result.track, result.followed[0]).query("time > '2024-03-23'")
    assert updates[-1].standing.score == pytest.approx((recent["forecast"] - recent["actual"]).abs().mean())


def test_rows_within_a_step_are_gathered_over_updates():
    hours = single(np.ones(24 * 60), frequency="h")
    result = run(hours[:-30], {"data.frequency": "D", "data.aggregate": "sum", "model": "naive"})
    for start in -30, -20, -20, -10:
        result.update(hours[start:][:10])
    data = result.history_so_far
    assert data.values[: data.observed[1][0], 0].tolist() == [24] * 60


def test_a_long_history_is_set_aside_and_comes_back(monkeypatch):
    for name, value in {
        "dataset.recent.MOST_UNCUT_ROWS": 100,
        "dataset.recent.SLACK": 1.0,
        "dataset.dataset.FEWEST_REMEMBERED": 300,
        "runs.scorekeeping.BATCH_VALUES": 50,
    }.items():
        monkeypatch.setattr(f"crosscast.{name}", value)
    frame = shop((1500,) * 2)
    frame.loc[[1479, 1490], "sales"] = 1e6  # spikes, in the run and in an update, which the lags reach
    result, later = started(frame, 20)
    for rows in later:
        result.update(rows)
    assert result.state.earlier and result.state.settled and len(result.recent.steps) < 2000
    np.testing.assert_allclose(of(result.forecast)["forecast"], result.predict(model="echo")["forecast"])
    frame.loc[[5, 1482], "sales"] += 1
    assert [result.update(frame.loc[[row]]).corrected for row in (1482, 5)] == [1, 1]
    data = result.history_so_far
    assert data.values[~np.isnan(data.values)].tolist() == frame["sales"].tolist()
    track = of(result.track).merge(frame, left_on=["series", "time"], right_on=["item", "date"])
    assert len(track) == 2 * (20 + 19 + 18) and (track["actual"] == track["sales"]).all()


def test_retraining_is_a_run_on_all_the_rows():
    result, later = started(shop(), 5)
    assert "retrained" in result.update(pd.concat(later), retrain=True).verdict
    fresh = run(shop(), {"window.horizon": 3})
    pd.testing.assert_frame_equal(of(result.forecast), of(fresh.forecast))
    pd.testing.assert_frame_equal(result.metrics_by_step, fresh.metrics_by_step)
    assert len(of(result.track)) == 9
    result.update(retrain=True)
    assert result.updates == 2


class Killed(BaseException):
    pass


@pytest.mark.parametrize("retrain", [False, True])
def test_a_kill_at_any_rename_loses_nothing(monkeypatch, retrain):
    result, later = started(shop((40,) * 2), 2, model="naive")
    result.update(later[0])
    whole = crosscast.load(shutil.copytree(result.folder, "whole"), plugins=[])
    whole.update(later[1], retrain=retrain)
    for fatal in count():
        folder, calls = shutil.copytree(result.folder, f"killed-{fatal}"), count()

        def dying(real, calls=calls, fatal=fatal):
            def call(*arguments):
                if next(calls) >= fatal:
                    raise Killed
                return real(*arguments)

            return call

        with monkeypatch.context() as patch:
            for name in "rename", "replace":
                patch.setattr(os, name, dying(getattr(os, name)))
            try:
                crosscast.load(folder).update(later[1], retrain=retrain)
                break
            except Killed:
                pass
        crosscast.update(folder, later[1], retrain=retrain)
        assert published(folder) == published("whole")
    assert fatal >= 5


def test_two_commands_at_once_take_turns():
    result, later = started(shop(), 1, model="naive")
    command = [sys.executable, "-c", "from crosscast.cli.app import main; main()", "update", result.folder]
    for index in range(3):
        later[0][index : index + 1].to_csv(f"{index}.csv", index=False)
    running = [subprocess.Popen([*command, "--data", f"{index}.csv"]) for index in range(3)]
    assert [each.wait() for each in running] == [0, 0, 0]
    track = of(crosscast.load(result.folder).track, "naive")
    assert track["actual"].tolist() == later[0]["sales"].tolist()


def test_the_command_refreshes_the_report(runexp):
    history, later = split(shop().replace("item0", "<b>"), 2)
    history.to_csv("shop.csv", index=False)
    Path("e.yaml").write_text("{data: {path: shop.csv, target: sales, series: item}, model: naive}")
    assert runexp("e.yaml", "--set", "executor=inline", "--out", "r").status == 0
    for rows in later:
        rows.to_csv("new.csv", index=False)
        done = runexp("update", "r", "--data", "new.csv", "--out", "next.xlsx")
        assert done.status == 0 and "3 values added" in done.out
    page = Path("r/report.html").read_text(encoding="utf-8").partition('<script id="content"')[0]
    assert page.count("<h2>Updates</h2>") == 1 and "Over the last 2 steps" in page and "<b>" not in page
    assert runexp("update", "r").status == runexp("update", ".", "--data", "new.csv").status == 2
    assert not Path("updates").exists()
