"""Writes experiment-reference.md from the schema. A test fails when the page is out of date."""

import json
from pathlib import Path
from typing import Any

from crosscast.experiment import schema
from crosscast.plugins import Plugins
from crosscast.plugins.options import report_schema

PAGE = Path(__file__).with_name("experiment-reference.md")
INTRODUCTION = """\
<!-- Written by make_reference.py. Change the schema, then run that. -->
# The experiment file

Only `data.path` and `data.target` are required. An unknown key is refused, with its line and the nearest
key. Wherever a key takes a list, it also takes one value. `runexp schema` prints all this, with the installed
plugins' options, as JSON Schema for an editor. [Defaults](defaults.md) says how each `auto` is chosen.

A preset is applied first, and the keys beside it override it. A model entry's preset and keys override the
experiment's. `--set KEY=VALUE` changes any key for one run, in the model entries that override it too;
`model.LABEL.KEY` changes one model's alone.
"""
SECTIONS = {
    "Top level": schema.Experiment,
    "`data`": schema.DataSettings,
    "`window`": schema.WindowSettings,
    "`split`": schema.SplitSettings,
    "`features`": schema.FeatureSettings,
    "`training`": schema.TrainingSettings,
    "`training.optimizer`": schema.OptimizerSettings,
    "`training.schedule`": schema.DecaySettings,
    "A `model` entry": schema.ModelEntry,
    "`report`": report_schema(Plugins()),
}


def choices(field: dict[str, Any]) -> list[Any]:
    own = field.get("enum", [field["const"]] if "const" in field else [])
    return own + [choice for each in field.get("anyOf", ()) for choice in choices(each)]


def code(value: Any) -> str:
    return f"`{value if isinstance(value, str) else json.dumps(value).replace(chr(34), '')}`"


def render() -> str:
    lines = [INTRODUCTION]
    for title, section in SECTIONS.items():
        lines += [f"## {title}\n", "| Key | Default | Words it takes | Meaning |", "|---|---|---|---|"]
        fields = section.model_json_schema()["properties"]
        for name, declared in section.model_fields.items():
            if declared.description:
                empty = declared.default in (None, [], {})
                default = "required" if declared.is_required() else "" if empty else code(declared.default)
                words = ", ".join(map(code, choices(fields[name])))
                lines.append(f"| `{name}` | {default} | {words} | {declared.description} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
