import numpy as np
import pytest

import crosscast
from support import EXPERIMENTS, of

REAL = {
    "traffic": (["webtris_tmu_A3_5509-2_2018-01.csv"], 672, "28.24"),
    "pems": (["pems_train.csv", "pems_test.csv"], 4320, "8.32"),
    "sales": (["weekly_sales_44sku.csv"], 440, "73.3"),
    "weather": (["LSTM-Multivariate_pollution.csv"], 8760, "1.070"),
    "airline": (["AirPassengers.csv"], 24, "44.2"),
}


@pytest.mark.parametrize(
    ("name", "backend"),
    [
        *(pytest.param(name, "torch", marks=pytest.mark.torch) for name in REAL),
        *(pytest.param(name, "tensorflow", marks=pytest.mark.tensorflow) for name in ("sales", "weather")),
    ],
)
def test_it_runs_on_its_sample(runexp, name, backend):
    shortened = ("--set", "training.steps=3", "--set", "executor=inline", "--backend", backend)
    assert runexp(EXPERIMENTS / f"{name}.yaml", *shortened, "--out", "out").status == 0
    result = crosscast.load("out")
    assert {"classic", "lstm", "naive"} <= set(result.metrics["model"]) == set(result.forecast["model"])
    assert np.isfinite(result.metrics["mae"]).all() and result.metrics["n"].nunique() == 1
    assert result.history["step"].max() == 3


@pytest.mark.parametrize("name", REAL)
def test_targets_and_naive_error_on_the_real_file(here, real_data, name):
    files, targets, error = REAL[name]
    result = crosscast.run(
        EXPERIMENTS / f"{name}.yaml",
        [real_data / each for each in files],
        settings={"model": "naive", "backend": None},
    )
    naive = of(result.metrics, "naive")
    assert (naive["n"][0], f"{naive['mae'][0]:.{len(error.partition('.')[2])}f}") == (targets, error)


@pytest.mark.torch
def test_the_network_experiment_runs_with_links_from_the_command_line(runexp, here):
    (here / "own.csv").write_text("from,to\n700101,700102\n")
    quick = ("--set", "training.steps=3", "--set", "executor=inline", "--out", "out")
    assert runexp(EXPERIMENTS / "network.yaml", "--links", "own.csv", *quick).status == 0
    assert crosscast.load("out").predictor("graph_wavenet").recipe.links == ((0, 1, 1.0),)


def test_the_planning_experiment_runs_and_takes_its_next_week(runexp):
    quick = ("--model", "ridge", "--set", "executor=inline", "--out", "out")
    assert runexp(EXPERIMENTS / "planning.yaml", *quick).status == 0
    week = EXPERIMENTS / "data" / "stores_next_week_simulated.csv"
    assert runexp("update", "out", "--data", week, "--out", "next.xlsx").status == 0
    result = crosscast.load("out")
    assert len(of(result.totals, "ridge")) == len(of(result.track, "ridge")) == 16 + 1 + 2 + 4
    assert "<h2>Levels</h2>" in (result.folder / "report.html").read_text(encoding="utf-8")
