"""From the file and the command line to experiments."""

import json
import re
from pathlib import Path

import pytest

from crosscast import UserError
from crosscast.experiment.loading import load_experiment
from crosscast.experiment.matrix import combinations

SECTIONS = "data: [{path: a.csv, target: sales}, {path: c.csv, target: units}]"


def experiments(source):
    return [each.source.experiment for each in combinations(source)]


def test_sections_add_to_shared_keys_and_paths_start_at_the_file(write, here):
    file = write(f"{SECTIONS}\ndata.future: [[], [price]]\nmodel.lookback: 7", "{time: date}")
    found = [
        (each.data.path, each.data.target, each.data.future, each.data.time, each.model[0].lookback)
        for each in experiments(load_experiment(file))
    ]
    assert found == [
        ([str(here / "study" / name)], [target], future, ["date"], 7)
        for name, target in [("a.csv", "sales"), ("c.csv", "units")]
        for future in ([], ["price"])
    ]


def test_a_column_is_text_and_a_repeated_value_runs_once(write):
    found = experiments(load_experiment(write("data.target: [1.10, 1.1, 1.10]")))
    assert [each.data.target for each in found] == [["1.10"], ["1.1"]]


def test_an_option_applies_only_where_its_model_runs(write):
    source = load_experiment(
        write("model.lstm.hidden: [4, 8]\nmodel: [ridge, lstm]"), ["model.lstm.layers=2"]
    )
    assert [(each.title, each.source.experiment.model[0].options) for each in combinations(source)] == [
        ("model = ridge", {}),
        ("model.lstm.hidden = 4, model = lstm", {"hidden": 4, "layers": 2}),
        ("model.lstm.hidden = 8, model = lstm", {"hidden": 8, "layers": 2}),
    ]


@pytest.mark.parametrize(
    ("axis", "assignment"),
    [
        ("window.horizon: [1, 2]", "window.horizon=3"),
        ("window.horizon: [1, 2]", "window={horizon: 3}"),
        ("window.horizon: [1, 2]", "matrix.window.horizon=null"),
        ("window.horizon: [1, 2]", "matrix=null"),
        ("model.ridge.lookback: [4, 8]", "window.lookback=3"),
        ("model.lookback: [4, 8]", "model.ridge.lookback=3"),
        ("training.epochs: [1, 2]", "training.steps=3"),
    ],
)
def test_a_flag_replaces_the_axis_that_it_decides(write, axis, assignment):
    assert not load_experiment(write(axis), [assignment]).axes


def test_a_flag_has_the_last_word_within_a_value(write):
    file = write(
        "window: [{horizon: 1, lookback: 4}, {horizon: 2, lookback: 8}]\ntraining.optimizer: [adam, sgd]"
    )
    source = load_experiment(file, ["window.horizon=3", "training.optimizer.weight_decay=0.5"])
    assert {(each.window.horizon, each.training.optimizer.weight_decay) for each in experiments(source)} == {
        (3, 0.5)
    }
    assert [each.labels["window"] for each in combinations(source)][::2] == ["lookback: 4", "lookback: 8"]


def test_data_picks_its_section_or_else_replaces_them(write):
    source = load_experiment(write(SECTIONS))
    source.use_data(["study/c.csv"])
    assert [each.data.target for each in experiments(source)] == [["units"]]
    source = load_experiment(write(SECTIONS))
    source.use_data(["study/b.csv"])
    assert Path(source.experiment.data.path[0]).name == "b.csv"


def test_model_picks_from_the_axis_and_drops_the_options_of_others(write):
    source = load_experiment(
        write("model: [{name: lstm, label: x, hidden: 3}, gru]\nmodel.gru.hidden: [1, 2]")
    )
    source.keep_models(["x"])
    assert [(each.name, each.options) for each in source.experiment.model] == [("lstm", {"hidden": 3})]


def test_folder_names_are_safe_distinct_and_stable(write):
    paths = ["../../a.csv", "x/a.csv", "x/A.csv", "CON", "-rf *.csv", "北京" * 200, ".."]
    every = combinations(load_experiment(write(f"data.path: {json.dumps(paths)}")))
    names = [each.name for each in every]
    assert all(re.fullmatch(r"\w[\w-]*", name) and len(name.encode()) < 150 for name in names)
    assert len({name.casefold() for name in names}) == len(paths)
    assert [each.labels["data.path"] for each in every] == paths
    assert combinations(load_experiment(write("data.path: [x/a.csv]")))[0].name == names[1]


def test_no_name_holds_a_password(write):
    urls = "data.url: ['postgresql://ana:hunter2@one/shop', 'postgresql://ana:hunter2@two/shop']"
    every = combinations(load_experiment(write(urls, "{query: select 1, target: sales}")))
    assert len(every) == 2 and "hunter2" not in str([(each.name, each.title) for each in every])
    assert "hunter2" in every[0].source.experiment.data.url


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ("window.horizon:\n- 1\n- 0", "m.yaml:7: window.horizon: expected a number"),
        ("window.horizn: [1]", 'm.yaml:5: window.horizn: unknown key. Did you mean "horizon"'),
        ("windw.horizon: [1]", "m.yaml:5: windw: unknown key"),
        ("window.horizon: []", "m.yaml:5: matrix.window.horizon: expected a list"),
        ("window: {horizon: [1, 2]}", "as in window.horizon"),
        ("- window.horizon", "m.yaml:4: matrix: expected dotted keys"),
        ("matrix.seed: [1]", "m.yaml:5: matrix.matrix.seed: expected a key"),
        ("model.rige.alpha: [1]", "m.yaml:5: matrix.model.rige.alpha: name the model"),
        ("data:\n- {path: a.csv}\n- {path: b.csv, gaps: no}", "m.yaml:7: data.gaps"),
        (f"seed: {list(range(40))}\nwindow.horizon: {list(range(1, 41))}", "m.yaml:4: matrix: it has 1,600"),
    ],
)
def test_mistakes_point_at_their_line(write, matrix, message):
    with pytest.raises(UserError, match=re.escape(message)):
        combinations(load_experiment(write(matrix)))


def test_inspect_shows_each_combination(write, runexp):
    file = write(SECTIONS)
    assert "With data = c.csv\n" in runexp("inspect", file).out
    assert [list(each["targets"]) for each in json.loads(runexp("inspect", file, "--json").out)] == [
        ["sales"],
        ["units"],
    ]


def test_what_takes_one_experiment_refuses_a_matrix(write):
    with pytest.raises(UserError, match=r"m\.yaml:4: matrix: this command takes one combination"):
        _ = load_experiment(write("window.horizon: [1, 2]")).experiment


@pytest.mark.extras
def test_tune_refuses_a_matrix(write, runexp):
    done = runexp("tune", write("window.horizon: [1, 2]", model="{name: ridge, lookback: {search: [4, 8]}}"))
    assert done.status == 2 and "takes one combination" in done.err
