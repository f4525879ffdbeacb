"""Without its extra, each integration is still listed, and says how to install it."""

from pathlib import Path

import pytest

from crosscast.cli.app import execute

SALES = str(Path(__file__).parents[2] / "experiments" / "sales.yaml")


@pytest.fixture(autouse=True)
def _nothing_installed(monkeypatch):
    monkeypatch.setattr("crosscast.plugins.hooks.find_spec", lambda name: None)


@pytest.mark.parametrize(
    ("arguments", "extra"),
    [(["export", "run"], "onnx"), (["tune", SALES], "optuna"), ([SALES, "--set", "executor=ray"], "ray")],
)
def test_the_message_holds_the_install_command(arguments, extra, capsys):
    assert execute(arguments) == 2
    assert f'pip install ".[{extra}]"' in capsys.readouterr().err


def test_the_help_lists_the_commands(capsys):
    assert execute(["--help"]) == 0
    lines = [line.split()[:4] for line in capsys.readouterr().out.splitlines()]
    assert ["export", "Needs", "the", "onnx"] in lines and ["tune", "Needs", "the", "optuna"] in lines
