"""These need the package installed, so that Crosscast finds it through its entry point."""

import numpy as np
import pandas as pd

from crosscast.cli.app import execute

EXPERIMENT = """
data: {path: sales.csv, target: sold}
window: {horizon: 7, lookback: 14}
model: {name: mlp, hidden: 16, dropout: 0.1}
training: {steps: 200, refit: false}
"""


def test_the_command_trains_and_predicts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    days = pd.date_range("2024-01-01", periods=147)
    sold = 50 + 10 * np.sin(2 * np.pi * np.arange(len(days)) / 7)
    pd.DataFrame({"day": days, "sold": sold})[:-7].to_csv("sales.csv", index=False)
    (tmp_path / "sales.yaml").write_text(EXPERIMENT)

    assert execute(["sales.yaml", "--backend", "jax", "--out", "run"]) == 0
    assert pd.read_csv("run/metrics.csv").set_index("model").loc["mlp", "backend"] == "jax"
    assert execute(["predict", "run", "--model", "mlp", "--backend", "jax", "--out", "next.csv"]) == 0
    np.testing.assert_allclose(pd.read_csv("next.csv")["forecast"], sold[-7:], atol=2)
