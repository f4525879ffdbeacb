"""The pages on plugins and networks show the code and the options as they are."""

import json
import re
from pathlib import Path

import pytest

from crosscast.check import MODEL_CHECKS
from crosscast.plugins import Plugins
from crosscast.plugins.options import checked_options
from networks.library import NETWORKS

ROOT = Path(__file__).parents[2]
TUTORIAL = ROOT / "examples/tutorial/crosscast_tutorial"


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


@pytest.mark.parametrize("name", sorted({each.stem for each in TUTORIAL.glob("*.py")} - {"keras_cnn"}))
def test_the_tutorial_shows_the_packages_code(name):
    _, _, code = (TUTORIAL / f"{name}.py").read_text().partition("\n\n")
    assert code in page("plugins.md")


def test_every_check_is_explained():
    assert set(MODEL_CHECKS) <= set(re.findall(r"^\| `(\w+)`", page("plugins.md"), re.MULTILINE))


@pytest.mark.parametrize("name", NETWORKS)
def test_each_networks_options_are_listed_with_their_defaults(name):
    row = next(line for line in page("models.md").splitlines() if line.startswith(f"| `{name}`"))
    for option, default in checked_options(Plugins()["model"].get(name), {}, "").items():
        shown = option if default is None else f"{option}: {json.dumps(default)}".replace('"', "")
        assert f"`{shown}`" in row
