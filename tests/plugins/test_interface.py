"""The documented interface is all that the bundled plugins use, and its light modules stay light."""

import ast
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/plugins.md").read_text(encoding="utf-8")
DOCUMENTED = re.findall(r"^\| `(crosscast(?:\.[\w.]+)?)` \|", PAGE, re.MULTILINE)
PACKAGES = sorted(
    each
    for folder in ("plugins", "backends", "examples/tutorial", "examples/jax_backend")
    for each in ROOT.glob(f"{folder}/crosscast_*/")
)


def core_imports(package):
    for path in package.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and (node.module or "").partition(".")[0] == "crosscast":
                yield from ((node.module, each.name) for each in node.names)


@pytest.mark.parametrize("package", PACKAGES, ids=lambda path: path.name)
def test_a_bundled_plugin_imports_only_public_names(package):
    """import-linter lists what is forbidden, so it would not notice a new core module."""
    for module, name in core_imports(package):
        if f"{module}.{name}" not in DOCUMENTED:
            assert module in DOCUMENTED
            assert name in getattr(import_module(module), "__all__", [name])


def test_every_interface_module_is_documented():
    modules = {f"crosscast.interface.{each.stem}" for each in ROOT.glob("core/crosscast/interface/[a-z]*.py")}
    assert modules == {each for each in DOCUMENTED if ".interface." in each}


@pytest.mark.parametrize(
    ("module", "absent"),
    [("commands", "numpy"), ("executors", "numpy"), ("backends", "pandas"), ("backtests", "pandas")],
)
def test_a_light_module_stays_light(module, absent):
    script = f"import sys, crosscast.interface.{module}; assert {absent!r} not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    "path",
    [
        "check.backend:CHECKS",
        "experiment.schema:DataSettings",
        "experiment.schema:SplitSettings",
        "models.histories:Histories",
        "models.series:SeriesModel",
        "report:write_report",
        "split.holdout:Holdout",
        "train.backend:Backend",
        "train.backend:Engine",
        "train.trainer:StepTrainer",
    ],
)
def test_a_path_that_released_docs_show_still_works(path):
    module, name = path.split(":")
    assert hasattr(import_module(f"crosscast.{module}"), name)
