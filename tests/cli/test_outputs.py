"""No command replaces a file that is not its own earlier output, or writes into another run's folder."""

import os
import shutil
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.figure import Figure

import crosscast
from crosscast.interface.outputs import Output, OutputKind
from support import shop

EXPERIMENT = "data: {path: 'part*.csv', series: item, target: sales}\nmodel: naive\nexecutor: inline\n"
OLD_FORECAST = (
    "model,backend,device,seed,fold,series,target,origin,time,step,forecast,q0.1,q0.5,q0.9\n"
    "lstm,torch,cpu,0,0,1,weekly_sales,2023-11-27,2023-12-04,1,163.4,114.2,163.4,193.0\n"
)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    shop()[:70].to_csv(folder / "part1.csv", index=False)
    shop()[70:].to_csv(folder / "part2.csv", index=False)
    (folder / "e.yaml").write_text(EXPERIMENT)
    crosscast.run(folder / "e.yaml", out=folder / "r")
    shutil.copytree(folder / "r", folder / "other")
    return folder


@pytest.fixture(autouse=True)
def _copy(project, here):
    shutil.copytree(project, here, dirs_exist_ok=True)


@pytest.fixture
def refused(runexp, here):
    """Runs a command that must stop with nothing written, and gives its message."""

    def files():
        return {each: each.is_file() and each.read_bytes() for each in here.rglob("*")}

    def run(command):
        before, done = files(), runexp(*command.split())
        assert (done.status, done.out) == (2, "")
        assert files() == before
        return done.err

    return run


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("predict r --out part2.csv", "part2.csv: it is not a forecast"),
        ("predict r --out missing/../part2.csv", "is not a forecast"),
        ("predict r --out r/forecast.csv", "forecast.csv belongs to the run"),
        ("predict r --out r/importance.csv", "belongs to the run"),
        ("predict r --out r/data/new.csv", "data belongs to the run"),
        ("predict r --out other/forecast.csv", "the folder of another run"),
        ("predict r --out other/more/new.csv", "the folder of another run"),
        ("predict r --out e.yaml/new.csv", "is a file, not a folder"),
        ("predict r --out /dev/stdout", "the forecast is printed"),
        ("compare r --out r/report.html", "belongs to the run"),
        ("compare r --out other/report.html", "the folder of another run"),
        ("compare r other --out r/both.html", "the folder of a run"),
        ("compare r --plots other/figures", "Choose another --plots"),
        ("e.yaml --out other/inner", "the folder of a run"),
        ("e.yaml --out other/inner --resume", "the folder of a run"),
        ("e.yaml --out missing/../other", "already holds something"),
        ("e.yaml --plots other", "the folder of a run"),
        ("e.yaml --out new --plots new/models", "models belongs to the run"),
        ("new-plugin mine --out other/mine", "the folder of a run"),
        ("new-plugin mine --out missing/..", "not an empty folder"),
    ],
)
def test_a_path_is_refused(refused, command, message):
    assert message in refused(command)


@pytest.mark.parametrize("name", ["f.csv", "F.CSV", "f.parquet", "F.Parquet", "r/next.csv"])
def test_predict_replaces_its_own_forecast(runexp, name):
    read = pd.read_csv if name.lower().endswith("csv") else pd.read_parquet
    for horizon in (1, 2):
        assert runexp("predict", "r", "--model", "naive", "--horizon", horizon, "--out", name).status == 0
        assert list(read(name)["step"]) == [*range(1, horizon + 1)] * 3


@pytest.mark.parametrize("content", [OLD_FORECAST, ""])
def test_an_older_version_s_forecast_and_an_empty_file_are_replaced(runexp, content):
    Path("f.csv").write_text(content)
    Path("f.csv").chmod(0o600)
    assert runexp("predict", "r", "--out", "f.csv").status == 0
    assert list(pd.read_csv("f.csv")["series"]) == ["item0", "item1", "item2"]
    assert Path("f.csv").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize(
    "change",
    [
        lambda table: table.assign(agreed=1),
        lambda table: table.drop(columns="seed"),
        lambda table: pd.concat([table, table.assign(origin=table["time"])]),
        lambda table: crosscast.load("r").forecast,
        lambda table: crosscast.load("r").predictions,
    ],
    ids=["added column", "fewer columns", "archive", "run's forecast", "run's predictions"],
)
def test_a_table_that_only_resembles_a_forecast_is_kept(refused, suffix, change):
    getattr(change(crosscast.load("r").predict()), f"to_{suffix}")(f"f.{suffix}", index=False)
    assert "is not a forecast" in refused(f"predict r --out f.{suffix}")


def test_a_forecast_that_is_also_the_data_is_kept(refused, here):
    Path("f.csv").write_text(OLD_FORECAST)
    os.link("f.csv", "same.csv")
    assert "it is the data" in refused("predict r --data f.csv --out same.csv")
    with pytest.raises(crosscast.UserError, match="it is the data"):
        Output(Path("f.csv"), OutputKind("anything", lambda path: True), inputs=[here / "s*.csv"])


def test_a_link_is_judged_by_where_it_leads(runexp, refused):
    for name, target in {"data": "part2.csv", "run": "other/new.csv", "loop": "loop.csv"}.items():
        Path(f"{name}.csv").symlink_to(target)
        refused(f"predict r --out {name}.csv")
    Path("latest.csv").symlink_to("week1.csv")
    assert runexp("predict", "r", "--out", "latest.csv").status == 0
    assert Path("latest.csv").is_symlink() and len(pd.read_csv("week1.csv")) == 3


def test_a_folder_or_a_pipe_is_not_replaced(refused):
    Path("folder.csv").mkdir()
    os.mkfifo("pipe.csv")
    assert "it is a folder" in refused("predict r --out folder.csv")
    assert "not an ordinary file" in refused("predict r --out pipe.csv")


def test_compare_replaces_only_a_report(runexp, refused):
    Path("mine.html").write_text("<!doctype html><title>Notes · Crosscast</title>", "utf-8")
    assert "is not a report" in refused("compare r other --out mine.html --plots figures")
    for runs, brand in ((["r"], "report"), (["r", "other"], "comparison"), (["r"], "report")):
        assert runexp("compare", *runs, "--out", "a.HTML").status == 0
        assert f"Crosscast {brand}</p>" in Path("a.HTML").read_text("utf-8")


@pytest.mark.parametrize("suffix", ["png", "svg"])
def test_plots_replace_only_their_own_figures(runexp, refused, suffix):
    options = f"--plots new/figures --plot-format {suffix}"
    assert runexp(*f"e.yaml --out new {options}".split()).status == 0
    Figure().savefig(f"new/figures/logo.{suffix}")
    assert runexp(*f"compare new {options}".split()).status == 0

    Figure().savefig(f"data.{suffix}")
    for command in ("e.yaml", "compare r"):
        assert f"data.{suffix}: it is not a figure" in refused(f"{command} --plots . --plot-format {suffix}")


def test_a_training_curve_in_the_way_is_found_before_training(refused):
    Path("validation_mae-naive.png").write_text("mine")
    assert "validation_mae-naive.png" in refused("e.yaml --plots .")


def test_no_run_is_made_inside_another(here, monkeypatch):
    monkeypatch.chdir("other")
    with pytest.raises(crosscast.UserError, match="the folder of a run"):
        crosscast.run(here / "e.yaml")
    assert not Path("runs").exists()


def test_another_program_s_manifest_marks_no_run(runexp):
    Path("manifest.json").write_text('{"format_version": 2, "name": "a web page"}')
    assert runexp("predict", "r", "--out", "f.csv").status == 0


def test_a_file_that_appears_during_the_work_is_kept():
    output = Output(Path("late.txt"))
    Path("late.txt").write_text("mine")
    with pytest.raises(crosscast.UserError, match="exists already"), output.writing() as draft:
        draft.write_text("ours")
    assert Path("late.txt").read_text() == "mine"
