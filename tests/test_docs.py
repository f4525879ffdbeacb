import re
import runpy
from pathlib import Path

import pytest

from crosscast import nn
from crosscast.nn.ops import OPERATIONS

ROOT = Path(__file__).parents[1]
WITHOUT_TENSORS = {"Batch", "Context", "Layer", "Network", "Ops", "Task", "Tensor", "require_positive"}
"""Exports that neither take nor give one tensor."""


@pytest.mark.parametrize("name", ["make_reference.py", "make_nn_reference.py"])
def test_a_reference_page_matches_the_code(name):
    script = runpy.run_path(str(ROOT / "docs" / name))
    assert script["PAGE"].read_text(encoding="utf-8") == script["render"]()


@pytest.mark.parametrize(
    "name", sorted({*nn.__all__} - WITHOUT_TENSORS) + [f"ops.{each}" for each in OPERATIONS]
)
def test_every_layer_and_operation_states_its_shapes(name):
    item = getattr(nn.Ops, name[4:]) if name.startswith("ops.") else getattr(nn, name)
    assert re.search(r"\[(batch|times|\.\.\.|\*shape|size).*?\]", item.__doc__ or "")


def test_the_nn_reference_has_every_export_and_operation():
    page = (ROOT / "docs/nn-reference.md").read_text(encoding="utf-8")
    headings = re.findall(r"^### `([\w.]+)`", page, re.MULTILINE)
    assert sorted(headings) == sorted([*nn.__all__, *(f"ops.{each}" for each in OPERATIONS)])


@pytest.mark.parametrize("name", ["__init__", "ops", "backend"])
def test_the_backend_guide_shows_the_example_packages_code(name):
    _, _, code = (ROOT / f"examples/jax_backend/crosscast_jax/{name}.py").read_text().partition("\n\n")
    assert code in (ROOT / "docs/frameworks.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```", "", page.read_text(encoding="utf-8"))
    links = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []
