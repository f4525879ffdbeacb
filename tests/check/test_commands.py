"""`runexp check`, `new-plugin`, `plugins` and `schema`."""

import json
import re
import runpy
import subprocess
import sys
import tomllib
from contextlib import suppress
from pathlib import Path

import jsonschema
import numpy as np
import pytest

from check import broken
from crosscast.check.running import Findings, compare_training
from crosscast.cli.app import execute
from crosscast.cli.json_schema import experiment_schema
from crosscast.experiment.yaml_text import Document
from crosscast.plugins.local import load_plugins

EXPERIMENTS = Path(__file__).parents[2] / "experiments"


@pytest.fixture
def runexp(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: (execute(list(map(str, arguments))), "".join(capsys.readouterr()))


@pytest.fixture(scope="module")
def validator():
    schema = experiment_schema(load_plugins())
    jsonschema.Draft202012Validator.check_schema(schema)
    return jsonschema.Draft202012Validator(schema)


def test_check_passes_a_plain_forecaster_with_its_options(runexp):
    status, output = runexp("check", "seasonal_naive", "--set", "season=3")
    assert (status, output.split().count("ok")) == (0, 4)
    assert re.search(r"^covariates +skipped +its `uses` names no covariate$", output, re.MULTILINE)


@pytest.mark.torch
def test_check_points_at_the_line_that_crashed(runexp):
    status, output = runexp("check", "crashes", "--plugin", broken.__file__, "--backend", "torch")
    line = broken.Crashes.prepare.__code__.co_firstlineno + 1
    assert status == 1
    assert f"shapes on torch: {broken.__file__}:{line}: `.no_such_method` is not" in output
    assert output.count("no_such_method") == 1


def test_check_runs_a_backends_checks(runexp):
    status, output = runexp("check", "--backend", "numpy")
    assert status == 0
    assert output.split().count("ok") == 3
    assert re.search(r"^training_follows_the_objective +skipped +it only predicts$", output, re.MULTILINE)


def test_backends_that_train_differently_are_caught():
    found = {
        name: Findings({}, np.array([1.0, loss])) for name, loss in {"a": 0.5, "b": 0.5, "c": 0.6}.items()
    }
    results = compare_training(found | {"d": Findings({})})
    assert [each["same_training"].verdict for each in results.values()] == ["ok", "ok", "FAILED", "skipped"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["check"], "name a model"),
        (["check", "lstn"], 'Did you mean "lstm"'),
        (["check", "seasonal_naive", "--set", "seasn=3"], 'Did you mean "season"'),
        (["check", "seasonal_naive", "--set", "season=0"], "season must be at least 1"),
        (["check", "naive", "--set", "season"], "OPTION=VALUE"),
        (["check", "naive", "--device", "cuda"], "runs on the CPU"),
        (["new-plugin", "../x"], "cannot name a model"),
        (["new-plugin", "None"], "cannot name a model"),
        (["new-plugin", "lstm"], "is taken"),
        (["new-plugin", "torch"], "is taken"),
    ],
)
def test_a_mistake_gets_a_message(runexp, arguments, message):
    status, output = runexp(*arguments)
    assert status == 2
    assert message in output


def test_new_plugin_never_overwrites(runexp):
    assert runexp("new-plugin", "mine")[0] == 0
    Path("mine/crosscast_mine/model.py").write_text("# my work")
    assert runexp("new-plugin", "mine")[0] == 2
    assert Path("mine/crosscast_mine/model.py").read_text() == "# my work"


@pytest.mark.torch
def test_a_new_plugin_passes_its_tests_and_runs_unedited(runexp, monkeypatch):
    assert runexp("new-plugin", "My-Model", "--out", "mine")[0] == 0
    project = tomllib.loads(Path("mine/pyproject.toml").read_text())["project"]
    (module,) = project["entry-points"]["crosscast"].values()
    monkeypatch.syspath_prepend(Path("mine").absolute())
    # The entry point's module stands in for an installation, which takes too long here.
    plugin = Path("mine", module, "__init__.py")
    monkeypatch.setattr("crosscast.check.model.load_plugins", lambda local: load_plugins([plugin]))
    tests = runpy.run_path("mine/tests/test_model.py")
    for check in tests["MODEL_CHECKS"]:
        with suppress(pytest.skip.Exception):  # or it would end this test
            tests["test_conforms"](check)
    quick = ["--backend", "torch", "--set", "executor=inline", "--set", "training.steps=20"]
    status, output = runexp("mine/experiment.yaml", "--plugin", plugin, *quick)
    assert status == 0
    assert "my_model" in output


def test_plugins_lists_packages_backends_and_options_without_a_framework():
    script = (
        "import sys; from crosscast.cli.app import execute; execute(['plugins', '--json']);"
        "assert not {'torch', 'tensorflow', 'keras'} & set(sys.modules)"
    )
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    lstm = next(each for each in json.loads(output)["models"] if each["name"] == "lstm")
    assert (lstm["package"], sorted(lstm["backends"])) == ("crosscast", ["tensorflow", "torch"])
    assert lstm["options"]["properties"]["bidirectional"]["type"] == "boolean"


def test_plugins_says_what_is_unavailable_and_goes_on(runexp):
    Path("mine.py").write_text(
        "from crosscast.plugins import Lazy, hookimpl\n"
        "@hookimpl\n"
        "def crosscast_models():\n"
        "    return dict(absent=Lazy('a:B', needs='no_such_package'), mlp=Lazy('a:B'), gone=Lazy('a:B'))\n"
    )
    status, output = runexp("plugins", "--plugin", "mine.py")
    assert status == 0
    for expected in "needs no_such_package", "Remove or rename one", "could not load", "options: kernel=25":
        assert expected in output


@pytest.mark.parametrize("path", sorted(EXPERIMENTS.glob("*.yaml")), ids=lambda path: path.name)
def test_the_schema_accepts_the_shipped_experiments(validator, path):
    validator.validate(Document(path.read_text(), path.name).value)


@pytest.mark.parametrize(
    ("settings", "valid"),
    [
        ({"model": "lstm", "seed": 1, "training": {"optimizer": "sgd"}}, True),
        ({"model": ["gru", {"name": "lstm", "hidden": 8, "label": "small"}]}, True),
        ({"model": "lstn"}, False),
        ({"model": {"name": "lstm", "kernel": 3}}, False),
        ({"model": [{"name": "lstm", "hidden": "many"}]}, False),
        ({"model": {"name": "nbeats", "basis": "other"}}, False),
        ({"executor": {"name": "local", "workers": 2}}, True),
        ({"executor": {"name": "inline", "workers": 2}}, False),
        ({"training": {"optimizer": "adan"}}, False),
        ({"report": {"importance": True, "mlflow": True}}, True),
        ({"report": {"mlflow": "maybe"}}, False),
        ({"report": {"mlflw": True}}, False),
    ],
)
def test_the_schema_knows_each_plugins_options(validator, settings, valid):
    assert validator.is_valid({"data": {"path": "a.csv", "target": 773869}} | settings) == valid


def test_the_schema_includes_a_local_plugins_nested_options(runexp):
    Path("mine.py").write_text(
        "import enum\n"
        "from crosscast_models.naive import Naive\n"
        "Side = enum.Enum('Side', {'low': 'low', 'high': 'high'})\n"
        "class Mine(Naive):\n"
        "    def __init__(self, task, *, side: Side): ...\n"
    )
    validator = jsonschema.Draft202012Validator(json.loads(runexp("schema", "--plugin", "mine.py")[1]))
    verdicts = [
        validator.is_valid({"data": {"target": "y"}, "model": {"name": "mine", "side": side}})
        for side in ("low", "up")
    ]
    assert verdicts == [True, False]
