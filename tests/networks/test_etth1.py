"""The ETTh1 experiment follows the published protocol."""

from pathlib import Path

import pytest

from crosscast.experiment.loading import load_experiment
from crosscast.plugins import Plugins
from crosscast.runs.driver import run_experiment

EXPERIMENT = Path(__file__).parents[2] / "experiments/etth1.yaml"


@pytest.mark.torch
def test_dlinear_reaches_its_published_error(real_data, tmp_path):
    source = load_experiment(EXPERIMENT, ["executor=inline", "backend=torch"])
    source.use_data([real_data / "ETTh1.csv"])
    source.keep_models(["dlinear"])
    scores = run_experiment(source, Plugins(), out=tmp_path / "run").metrics.set_index("model").loc["dlinear"]
    assert scores["n"] == 2785 * 96 * 7
    assert scores["mse_z"] <= 0.384 * 1.02
