"""Searches through the real command, Optuna and worker processes."""

import logging

import numpy as np
import pandas as pd
import pytest

import crosscast
from crosscast.cli.app import execute
from crosscast.experiment.loading import load_experiment
from crosscast.experiment.yaml_text import dump
from crosscast.notes import log
from integrations.shop import HORIZON, experiment, shop

pytestmark = pytest.mark.extras

TRIALS = 11
SEARCH = experiment(
    {"name": "mlp", "hidden": {"search": {"low": 4, "high": 16, "step": 4}}},
    {"path": "shop.csv", "future": ["price", "display"], "past": ["visits"]},
    training={
        "epochs": 6,
        "batch_size": 128,
        "learning_rate": {"search": {"low": 1e-5, "high": 3e-2, "log": True}},
        "refit": False,
    },
    features={"lags": {"search": ["none", [7], [7, 14]]}},
    split={"test": 12, "folds": 2},
    executor={"name": "local", "workers": 2},
)


def tune(folder, *options, settings=SEARCH, table=None, trials=TRIALS):
    folder.mkdir(exist_ok=True)
    (shop() if table is None else table).to_csv(folder / "shop.csv", index=False)
    (folder / "shop.yaml").write_text(dump(settings))
    return execute(
        ["tune", str(folder / "shop.yaml"), "--trials", str(trials), "--out", str(folder / "run"), *options]
    )


def trials_of(folder):
    return pd.read_csv(folder / "run" / "search" / "trials.csv")


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    folder = tmp_path_factory.mktemp("100% searched?")
    assert tune(folder) == 0
    return folder


def test_a_search_prunes_and_ends_in_an_ordinary_run_of_its_best_trial(searched):
    trials, run = trials_of(searched), crosscast.load(searched / "run")
    assert len(trials) == TRIALS and set(trials["state"]) == {"complete", "pruned"}
    assert trials.query("state == 'pruned'")["epochs"].min() < 6
    best = trials.query("state == 'complete'").nsmallest(1, "validation_mae").iloc[0]
    (entry,) = load_experiment(searched / "run" / "best.yaml").experiment.model
    assert (entry.options["hidden"], entry.training.learning_rate) == (
        best["hidden"],
        best["training.learning_rate"],
    )
    assert run.metrics.query("model == 'mlp'")["fold"].tolist() == [0, 1]
    # The run's first fold trains what the best trial trained, on the whole file and through other code.
    epochs = run.history.query("model == 'mlp' and fold == 0")
    kept = epochs.nsmallest(1, "validation_loss").iloc[0]
    assert kept["validation_mae"] == pytest.approx(best["validation_mae"], rel=1e-4)
    assert "Search for mlp" in (searched / "run" / "report.html").read_text(encoding="utf-8")


def test_the_test_rows_of_every_fold_change_nothing_in_a_search(searched, tmp_path):
    table = shop()
    tested = table["day"] > table["day"].max() - pd.Timedelta(days=2 * 12 + HORIZON)
    table.loc[tested, ["sales", "price", "visits"]] *= -50
    table.loc[tested, "display"] = "a new place"
    assert tune(tmp_path, table=table) == 0
    pd.testing.assert_frame_equal(trials_of(tmp_path), trials_of(searched), check_exact=True)
    scores = [crosscast.load(each / "run").metrics["mae"] for each in (tmp_path, searched)]
    assert not np.allclose(*scores)


def test_an_interrupted_search_resumes_to_the_same_end_and_repeats_no_finished_trial(
    searched, tmp_path, monkeypatch, capsys
):
    from crosscast.execute.local import LocalExecutor

    class Interrupter(logging.Filter):
        def filter(self, record):
            if "trial 6 of" in record.getMessage():
                raise KeyboardInterrupt
            return True

    with monkeypatch.context() as patch:
        patch.setattr(log, "filters", [Interrupter()])
        assert tune(tmp_path) == 130
    assert tune(tmp_path) == 2
    assert tune(tmp_path, "--resume", "--set", "training.epochs=7") == 2
    assert "its experiment changed" in capsys.readouterr().err

    trained, submit = [], LocalExecutor.submit
    monkeypatch.setattr(
        LocalExecutor, "submit", lambda self, call: trained.append(call.key) or submit(self, call)
    )
    assert tune(tmp_path, "--resume") == 0
    repeated = [int(key) for key in trained if key.isdigit()]
    assert min(repeated) >= 6 and max(repeated) == TRIALS - 1
    pd.testing.assert_frame_equal(trials_of(tmp_path), trials_of(searched), check_exact=True)


def test_a_search_whose_test_part_was_scored_takes_no_more_trials(searched, capsys):
    assert tune(searched, "--resume", trials=TRIALS + 1) == 2
    assert "is over" in capsys.readouterr().err
    assert tune(searched, "--resume") == 0


def test_a_small_space_is_tried_in_full_and_each_model_keeps_its_own_best(tmp_path):
    models = [
        {"name": {"search": ["dlinear", "gru"]}, "training": {"scope": "per_series"}},
        {"name": "mlp", "label": "fixed", "lookback": 5},
    ]
    window = {"horizon": HORIZON, "lookback": {"search": [7, 9000]}}
    settings = experiment(models, {"path": "shop.csv"}, window=window, metrics=["r2"], quantiles=[0.1, 0.9])
    assert tune(tmp_path, settings=settings) == 0
    trials = trials_of(tmp_path)
    assert sorted(zip(trials["name"], trials["lookback"], trials["state"], strict=True)) == [
        (name, *rest) for name in ("dlinear", "gru") for rest in ((7, "complete"), (9000, "failed"))
    ]
    tuned, fixed = load_experiment(tmp_path / "run" / "best.yaml").experiment.model
    assert (tuned.name, tuned.lookback) == (trials["name"][trials["validation_r2"].idxmax()], 7)
    assert fixed.lookback == 5


def test_an_ensembles_members_are_searched(tmp_path):
    members = [["naive"], ["naive", "seasonal_naive"], ["naive", "ridge", "mlp"]]
    model = {"name": "ensemble", "members": {"search": members}}
    settings = experiment(
        model, {"path": "shop.csv", "future": "price"}, quantiles=[0.1, 0.9], metrics="pinball"
    )
    assert tune(tmp_path, settings=settings) == 0
    trials = trials_of(tmp_path)
    assert (
        trials["state"].tolist() == ["complete"] * 3 and trials["validation_pinball"].is_monotonic_decreasing
    )
    (entry,) = load_experiment(tmp_path / "run" / "best.yaml").experiment.model
    assert entry.options["members"] == members[2]


def daily(sales, end="2024-06-30", store="one"):
    return pd.DataFrame({"day": pd.date_range(end=end, periods=len(sales)), "store": store, "sales": sales})


def seasons(*choices, **sections):
    """A search whose scores can be worked out by hand."""
    model = {"name": "seasonal_naive", "label": "lagged", "season": {"search": list(choices)}}
    sections = {"window": {"horizon": 1}, "split": {"test": 10, "validation": 20}, **sections}
    return experiment(model, {"path": "shop.csv"}, executor="inline", **sections)


def test_trials_take_the_point_and_metric_that_the_final_run_finds_in_the_data(tmp_path):
    sparse = np.random.default_rng(0).binomial(1, 0.25, 200) * 4.0
    assert tune(tmp_path, settings=seasons(1, 2), table=daily(sparse)) == 0
    manifest = crosscast.load(tmp_path / "run").manifest
    assert (manifest.point, next(iter(manifest.metrics))) == ("mean", "rmse")
    assert "validation_rmse" in trials_of(tmp_path)


def test_trials_are_scored_at_the_stride_and_without_a_wild_row(tmp_path):
    sales = np.random.default_rng(0).uniform(90, 110, 100)
    sales[76] = 1e9
    settings = seasons(1, 2, window={"horizon": 1, "stride": 3})
    assert tune(tmp_path, settings=settings, table=daily(sales)) == 0
    rows = np.setdiff1d(np.arange(70, 90, 3), 76)
    expected = [np.abs(sales[rows] - sales[rows - lag]).mean() for lag in (1, 2)]
    assert trials_of(tmp_path)["validation_mae"].tolist() == pytest.approx(expected)


def test_a_signed_metric_is_searched_for_the_value_nearest_zero(tmp_path):
    settings = seasons(5, 1, 3, metrics="bias", point="median")
    assert tune(tmp_path, settings=settings, table=daily(np.arange(1.0, 101))) == 0
    assert (trials_of(tmp_path)["validation_bias"] < 0).all()
    assert load_experiment(tmp_path / "run" / "best.yaml").experiment.model[0].options["season"] == 1


def test_a_search_sees_no_series_on_the_dates_when_one_that_moves_with_it_is_tested(tmp_path):
    walk = 500 + np.random.default_rng(0).normal(0, 3, 300).cumsum()
    settings = seasons(1, 2, split={"test": 10, "validation": 20, "by": "series"})
    for name, shift in {"same": 0, "changed": 9}.items():
        later = walk + shift * (np.arange(300) >= 275) * (np.arange(300) % 2)
        table = pd.concat([daily(walk[:285], "2024-06-15", "early"), daily(later, store="late")])
        assert tune(tmp_path / name, settings=settings, table=table) == 0
    pd.testing.assert_frame_equal(trials_of(tmp_path / "same"), trials_of(tmp_path / "changed"))


def test_a_general_setting_need_only_suit_one_model_of_the_experiment(tmp_path, capsys):
    theta = {"name": "theta", "season": {"search": [1, 7]}}
    settings = experiment(theta, {"path": "shop.csv"}, features={"scale": "minmax"}, executor="inline")
    assert tune(tmp_path, settings=settings) == 2
    assert "no effect on any of the models" in capsys.readouterr().err and not (tmp_path / "run").exists()
    assert tune(tmp_path, settings=settings | {"model": ["ridge", theta]}) == 0


def test_series_that_are_split_at_their_own_ends_are_not_padded_to_a_common_one(tmp_path):
    from crosscast.execute.resources import Resources
    from crosscast.plugins import Plugins
    from crosscast_optuna.validation import NoNotes, ValidationSplit

    table = shop()
    table[(table["store"] != "store 0") | (table["day"] < "2024-06-23")].to_csv(tmp_path / "shop.csv")
    settings = experiment("ridge", {"path": str(tmp_path / "shop.csv")}, split={"test": 12, "by": "series"})
    chosen = load_experiment(settings | {"executor": "inline"}).experiment
    data = ValidationSplit.cut(chosen, Plugins(), Resources.start(chosen, Plugins(), NoNotes())).data.raw
    assert (data.stops - data.observed[1]).tolist() == [HORIZON] * 3


def test_a_native_module_is_searched_too(tmp_path):
    """Each of its trials is planned in a worker, while other trials are under way."""
    (tmp_path / "native.py").write_text(
        "from torch.nn import Linear, Sequential\n"
        "class Wide(Sequential):\n"
        "    def __init__(self, task, *, hidden: int = 4):\n"
        "        super().__init__(Linear(task.lookback, hidden), Linear(hidden, task.horizon))\n"
        "    def forward(self, batch):\n"
        "        return super().forward(batch.history[..., 0])[..., None, None]\n"
    )
    settings = experiment({"name": "wide", "hidden": {"search": [2, 3, 4, 5, 6]}}, {"path": "shop.csv"})
    assert tune(tmp_path, "--no-prune", "--plugin", str(tmp_path / "native.py"), settings=settings) == 0
    assert trials_of(tmp_path)["state"].tolist() == ["complete"] * 5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("window.horizon={search: [1, 2]}", "window.horizon: this cannot be searched"),
        ("model={search: [lstm, gru]}", "model: this cannot be searched"),
        ("model.hidden={search: []}", "a search space is written"),
        ("model.hidden={search: {low: 8, high: 4}}", "low must be below high"),
        ("model.hidden={search: {low: 0, high: 4, log: true}}", "a low above 0"),
        ("model.hidden={search: {low: 1, hihg: 4}}", 'Did you mean "high"?'),
        ("model.hiden={search: [1, 2]}", 'Did you mean "hidden"?'),
        ("training.loss={search: [mse, hubert]}", 'no loss "hubert"'),
        ("model.features={preset: plain}", "features.lags: no model would use this search space"),
        ("split.validation=0", "trials are scored on validation rows"),
    ],
)
def test_a_mistake_is_refused_before_any_trial(change, message, tmp_path, capsys):
    assert tune(tmp_path, "--set", change) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_each_command_points_to_the_other_when_the_file_is_not_for_it(searched, tmp_path, capsys):
    assert execute([str(searched / "shop.yaml"), "--out", str(tmp_path)]) == 2
    assert "this is a search space. Search it with: runexp tune" in capsys.readouterr().err
    assert execute(["tune", str(searched / "run" / "best.yaml"), "--out", str(tmp_path)]) == 2
    assert "has no search space" in capsys.readouterr().err
