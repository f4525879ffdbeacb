import io
import json
from pathlib import Path

import pandas as pd
import pytest
from rich.console import Console

from crosscast.cli.summary import print_leaderboard
from support import run, shop

EXPERIMENT = """data:
  path: shop.csv
  target: sales
  series: item
model: seasonal_naive
executor: inline
"""


@pytest.fixture(autouse=True)
def files(here):
    shop().to_csv("shop.csv", index=False)
    Path("e.yaml").write_text(EXPERIMENT)


def test_results_go_to_standard_output_and_notes_to_standard_error(runexp):
    result = runexp("e.yaml")
    (folder,) = Path("runs").iterdir()
    assert (result.status, folder.name[:2]) == (0, "e-")
    assert "seasonal_naive" in result.out and str(folder) in result.out
    assert result.err.startswith("Read 210 rows")


def test_quiet_shows_no_note_and_still_records_it(runexp):
    shop().assign(sales=lambda table: table["sales"].where(table.index != 69, 0)).to_csv(
        "zero.csv", index=False
    )
    assert runexp("e.yaml", "--data", "zero.csv", "--quiet", "--out", "out").err == ""
    assert "mape leaves out 1 of 42" in json.loads(Path("out/manifest.json").read_text())["notes"][0]


def test_options_change_the_experiment(runexp):
    for name, rows in shop().groupby("item"):
        rows.to_csv(f"{name}.csv", index=False)
    options = "--data item0.csv --data item1.csv --model naive --seed 3 --set split.test=5 --out out"
    assert runexp("e.yaml", *options.split()).status == 0
    assert pd.read_csv("out/metrics.csv").loc[0, ["model", "seed", "n"]].tolist() == ["naive", 3, 10]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("series:", "seres:"), 'e.yaml:4: data.seres: unknown key. Did you mean "series"?'),
        (("seasonal_naive", "lstn"), 'e.yaml:5: model.name: no model "lstn". Did you mean "lstm"?'),
        (("sales", "sale"), 'e.yaml:3: data.target: no column "sale" in shop.csv. Did you mean "sales"?'),
        (("shop.csv", "shops.csv"), "e.yaml:2: data.path: no file"),
        (("seasonal_naive", "{name: lstm, lookback: 60}"), "e.yaml:5: model.lookback: too little data"),
        (("executor: inline", "backend: numpy"), "e.yaml:6: backend: the numpy backend only predicts"),
        (("inline", "{workers: 0}"), "e.yaml:6: executor: workers must be at least 1"),
    ],
)
def test_a_mistake_is_one_message_and_status_2(runexp, change, message):
    Path("e.yaml").write_text(EXPERIMENT.replace(*change))
    result = runexp("e.yaml", "--quiet")
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert result.err.startswith(message)
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.yaml", "cannot read the experiment"),
        ("shop.csv", "runexp init"),
        ("predcit out", 'Did you mean "predict"'),
        ("e.yaml --resume", "no unfinished run"),
        ("e.yaml --out shop.csv", "never overwritten"),
        ("e.yaml --plugin absent.py", "no Python file"),
        ("e.yaml --seed one", "--seed"),
        ("predict .", "not a run folder"),
    ],
)
def test_mistakes_on_the_command_line(runexp, arguments, message):
    result = runexp(*arguments.split())
    assert (result.status, message in result.err) == (2, True)


def test_an_absent_gpu(runexp, backend_name):
    result = runexp("e.yaml", "--model", "lstm", "--backend", backend_name, "--device", "cuda:99", "--quiet")
    assert (result.status, '"cuda:99" was asked for' in result.err) == (2, True)
    assert not Path("runs").exists()


def test_a_failed_job_is_status_1_beside_the_others_results(runexp):
    Path("bad.py").write_text(
        "from crosscast.models.series import SeriesModel\n"
        "class Bad(SeriesModel):\n    def predict(self, histories): return 1 / 0\n"
    )
    result = runexp("e.yaml", "--plugin", "bad.py", "--model", "bad", "--quiet")
    assert (result.status, "naive" in result.out) == (1, True)
    assert result.err.startswith("Error: bad failed: ZeroDivisionError")


def test_predict_prints_or_writes_the_forecast(runexp):
    runexp("e.yaml", "--out", "out")
    arguments = (
        "predict",
        "out",
        "--model",
        "naive",
        "--series",
        "item1",
        "--at",
        "2024-03-10",
        "--horizon",
        "2",
    )
    printed = pd.read_csv(io.StringIO(runexp(*arguments).out))
    assert printed["time"].tolist() == ["2024-03-11", "2024-03-12"]
    assert set(printed["forecast"]) == {shop().set_index(["item", "date"])["sales"]["item1", "2024-03-10"]}
    for name, read in (("f.csv", pd.read_csv), ("f.parquet", pd.read_parquet)):
        assert runexp(*arguments, "--out", name).out == ""
        assert read(name)["forecast"].equals(printed["forecast"])


@pytest.mark.parametrize("out", ["shop.csv", "out/forecast.csv", "e.yaml"])
def test_predict_overwrites_no_input(runexp, out):
    runexp("e.yaml", "--out", "out")
    before = Path(out).read_bytes()
    assert runexp("predict", "out", "--out", out).status == 2
    assert Path(out).read_bytes() == before


@pytest.mark.parametrize("width", [50, 80, 120])
def test_a_narrow_terminal_breaks_no_name_or_number(width):
    result = run(shop(), {"quantiles": [0.1, 0.9]})
    words = []
    for each in (width, 1000):
        screen = Console(file=io.StringIO(), width=each)
        print_leaderboard(screen, result.leaderboard, list(result.manifest.metrics))
        words.append({word for word in screen.file.getvalue().split() if "─" not in word})
    assert words[1] - words[0] == ({"backend", "device", "none", "cpu"} if width == 50 else set())


def test_help_lists_the_commands(runexp):
    assert {"run", "predict", "init"} <= set(runexp().out.split())


@pytest.mark.parametrize("key", ["model.ridge.alpha", "model.alpha"])
def test_an_option_reaches_a_model_that_only_the_command_names(runexp, key):
    others = "--set", "model.seasonal_naive.season=3"
    assert runexp("e.yaml", "--set", f"{key}=7", *others, "--model", "ridge", "--out", "out").status == 0
    (saved,) = Path("out/models").glob("*ridge*/model.json")
    assert json.loads(saved.read_text())["recipe"]["options"] == {"alpha": 7}
