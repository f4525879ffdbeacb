"""Folders, failures and resuming."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import crosscast
from runs.processes import until
from support import Echo, shop

PLUGIN = """
import os, pathlib, time
from crosscast.models.series import SeriesModel

class Gated(SeriesModel):
    def __init__(self, task, *, mode: str = "go"):
        self.mode = mode

    def predict(self, histories):
        pathlib.Path(f"{self.mode}.pid").write_text(str(os.getpid()))
        while self.mode in ("wait", "fail") and not pathlib.Path("open").exists():
            assert self.mode == "wait", "closed"
            time.sleep(0.01)
        return histories.latest() + len(self.mode)
"""


def stamps(folder):
    return {each.parent.name: each.stat().st_mtime_ns for each in Path(folder).glob("*/manifest.json")}


def test_each_combination_is_an_ordinary_run(write, runexp):
    done = runexp(write("window.horizon: [1, 2]"), "--out", "out", "--plots", "out/figures")
    assert done.status == 0 and "average rank" in done.out
    tables = {f"matrix.{each}" for each in ("json", "html", "csv", "md", "tex")}
    assert {each.name for each in Path("out").iterdir()} == {*stamps("out"), *tables, "figures"}
    (folder,) = Path("out").glob("horizon-2_*")
    assert list(Path("out/figures", folder.name).glob("*.png")) and len(crosscast.load(folder).predict()) == 2
    assert "holds a matrix" in runexp("predict", "out").err
    again = crosscast.run(folder / "experiment.yaml", report=False)
    assert again.metrics["mae"].tolist() == crosscast.load(folder).metrics["mae"].tolist()


def test_python_takes_a_table_classes_and_ranges(here):
    axes = {"model": [Echo, "ridge"], "window.horizon": range(1, 3)}
    experiment = {"data": {"target": "sales", "series": "item"}, "executor": "inline", "matrix": axes}
    result = crosscast.run(experiment, shop(), report=False)
    assert isinstance(result, crosscast.Matrix) and len(result.runs) == 4
    assert "over 1 data set." in result.conclusion


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ("data.path: [a.csv, c.csv]", 'm.yaml:1: data.target: no column "sales"'),
        ("data.path: [a.csv, absent.csv]", "m.yaml:5: data.path"),
        ("window.horizon: [1, 500]", "combination window.horizon = 500"),
        ("model.ridge.nonsense: [1]", "m.yaml:5: model.nonsense"),
    ],
)
def test_a_mistake_in_any_combination_stops_all(write, runexp, matrix, message):
    done = runexp(write(matrix), "--out", "out")
    assert done.status == 2 and message in done.err and not Path("out").exists()


def test_nothing_of_the_users_is_overwritten(write, runexp):
    file = write("window.horizon: [1]")
    Path("study/matrix.json").write_text("{}")
    assert "already holds something" in runexp(file, "--out", "study", "--resume").err
    crosscast.run(file, out="out", report=False)
    assert "already holds something" in runexp(file, "--out", "out").err
    Path("out/matrix.tex").write_text("mine")
    assert "never overwritten" in runexp(file, "--out", "out", "--resume").err
    assert Path("out/matrix.tex").read_text() == "mine"


def test_resuming_runs_only_new_values_and_refuses_changes(write, runexp):
    crosscast.run(write("window.horizon: [2]"), out="out", report=False)
    before, resume = stamps("out"), (write("window.horizon: [1, 2]"), "--out", "out", "--resume")
    for change in ("window.lookback=5", "data.bounds=[0, 30]"):
        done = runexp(*resume, "--set", change)
        assert done.status == 2 and change.partition("=")[0] in done.err and stamps("out") == before
    assert runexp(*resume).status == 0 and before.items() < stamps("out").items()
    assert set(pd.read_csv("out/matrix.csv")["window.horizon"]) == {1, 2}
    Path("study/a.csv").write_bytes(Path("study/b.csv").read_bytes())
    assert "the data has changed" in runexp(*resume).err


def test_a_failed_model_loses_nothing_else_and_is_tried_again(write, runexp):
    Path("gated.py").write_text(PLUGIN)
    command = write("model.mode: [fail, go]", model="gated"), "--plugin", "gated.py"
    done = runexp(*command)
    assert done.status == 1 and "With model.mode = fail, gated failed" in done.out
    (file,) = Path("runs").glob("*/matrix.csv")
    assert pd.read_csv(file)["mae"].isna().tolist() == [True] + [False] * 7
    Path("open").touch()
    assert runexp(*command, "--resume").status == 0 and pd.read_csv(file)["mae"].notna().all()
    assert "no unfinished run" in runexp(*command, "--resume").err


def test_a_failed_combination_loses_no_other(write, runexp):
    Path("hook.py").write_text(
        "import pathlib\n"
        "from crosscast.plugins import hookimpl\n"
        "@hookimpl\n"
        "def crosscast_run_started(experiment):\n"
        "    pathlib.Path('study/c.csv').unlink(missing_ok=True)\n"
    )
    file = write("data: [{path: a.csv}, {path: c.csv, target: units}, {path: b.csv}]")
    done = runexp(file, "--plugin", "hook.py", "--out", "out")
    assert done.status == 1 and set(pd.read_csv("out/matrix.csv")["data"]) == {"a.csv", "b.csv"}
    assert "data = c.csv failed" in Path("out/matrix.md").read_text("utf-8")


def test_a_killed_matrix_goes_on(write, runexp):
    Path("gated.py").write_text(PLUGIN)
    file = write("model.mode: [go, wait, later]", model="gated")
    arguments = [file, "--plugin", "gated.py", "--set", "executor={workers: 1}"]
    command = [sys.executable, "-B", "-c", "from crosscast.cli.app import main; main()", *arguments]
    driver = subprocess.Popen(command, start_new_session=True)
    try:
        worker = until(lambda: Path("wait.pid").exists() and Path("wait.pid").read_text())
        assert worker == Path("go.pid").read_text()
        assert "another run is writing" in runexp(*arguments[:3], "--resume").err
    finally:
        os.killpg(driver.pid, signal.SIGKILL)
        driver.wait()
    (folder,) = Path("runs").iterdir()
    with pytest.raises(crosscast.UserError, match="unfinished"):
        crosscast.load(folder)
    Path("go.pid").unlink()
    Path("open").touch()
    assert runexp(*arguments, "--resume").status == 0 and not Path("go.pid").exists()
    whole = crosscast.run(file, plugins="gated.py", report=False)
    pd.testing.assert_frame_equal(crosscast.load(folder).table, whole.table)
