import datetime

import numpy as np
import pytest

from crosscast.errors import UserError
from crosscast.experiment.loading import load_experiment
from crosscast.experiment.presets import complete

CLASSIC = {"name": "lstm", "label": "classic", "lookback": 5, "training": {"preset": "plain", "steps": 50}}


def source(*assignments, **settings):
    return load_experiment({"data": {"target": "y"}, "model": [CLASSIC, "gru"]} | settings, assignments)


def entries(*assignments, **settings):
    experiment = source(*assignments, **settings).experiment
    return [complete(entry, experiment) for entry in experiment.model]


def test_the_plain_presets_are_the_textbook_recipe():
    (entry,) = entries(model="lstm", features={"preset": "plain"}, training={"preset": "plain", "epochs": 5})
    training, features = entry.training, entry.features
    assert (training.loss, training.learning_rate, training.batch_size) == ("mse", 0.001, 32)
    assert (training.refit, training.average) == (False, False)
    assert {training.patience, training.schedule, training.clip} == {"none"}
    assert features.scale == "minmax"
    assert {features.center, features.calendar, features.lags, features.covariates} == {"none"}


def test_an_entry_overrides_its_preset_which_overrides_the_experiment():
    own = {"name": "lstm", "training": {"preset": "plain", "batch_size": 4, "steps": 9}}
    general = {"epochs": 3, "loss": "mae", "scope": "per_series"}
    first, second = (entry.training for entry in entries(model=[own, "gru"], training=general))
    assert (first.batch_size, first.loss, first.scope) == (4, "mse", "per_series")
    assert (first.steps, first.epochs) == (9, "auto")
    assert (second.epochs, second.loss) == (3, "mae")


def test_set_reaches_the_models_that_override_the_key():
    for entry in entries("training.epochs=3", "window.lookback=7"):
        assert (entry.training.epochs, entry.training.steps, entry.lookback) == (3, None, 7)


def test_set_addresses_one_model_by_its_label():
    classic, gru = entries("model.classic.hidden=32", "model.gru.training.optimizer.betas=[0.5, 0.9]")
    assert (classic.options, gru.options) == ({"hidden": 32}, {})
    assert (classic.training.optimizer.betas, gru.training.optimizer.betas) == (None, (0.5, 0.9))


def test_the_only_model_needs_no_label():
    (entry,) = entries("model.hidden=8", "model.training.epochs=2", model="gru")
    assert (entry.options, entry.training.epochs) == ({"hidden": 8}, 2)


@pytest.mark.parametrize(
    ("assignment", "message"),
    [("epochs", "KEY=VALUE"), ("model.hidden=3", "name the model"), ("model.clasic.hidden=3", '"classic"')],
)
def test_set_mistakes(assignment, message):
    with pytest.raises(UserError, match=message):
        source(assignment)


def test_epochs_and_steps_exclude_each_other():
    with pytest.raises(UserError, match="not both"):
        entries(training={"epochs": 2, "steps": 5})


def test_keeping_models_by_label_or_name():
    kept = source()
    kept.keep_models(["mlp", "classic"], ["mlp"])
    assert [(each.title, each.name) for each in kept.experiment.model] == [("mlp",) * 2, ("classic", "lstm")]
    with pytest.raises(UserError, match='Did you mean "classic"'):
        source().keep_models(["clasic"], ["mlp"])


def test_python_values_stand_for_the_files_own():
    settings = {"seed": range(2), "window": {"horizon": np.int64(3)}, "quantiles": np.array([0.1, 0.9])}
    experiment = source(split={"test": datetime.date(2024, 1, 2)}, **settings).experiment
    assert (experiment.seed, experiment.window.horizon, experiment.split.test) == ([0, 1], 3, "2024-01-02")
    assert experiment.levels == (0.1, 0.5, 0.9)


def test_the_callers_mapping_is_left_alone():
    source("training.epochs=3")
    assert CLASSIC["training"] == {"preset": "plain", "steps": 50}


def test_data_is_found_from_the_file_and_a_link_keeps_its_name(here):
    (here / "project").mkdir()
    (here / "link.xlsx").symlink_to(here / "0a1b2c")
    (here / "project/e.yaml").write_text("data: {path: ../link.xlsx, target: y}")
    assert load_experiment("project/e.yaml").experiment.data.path == [str(here.resolve() / "link.xlsx")]
