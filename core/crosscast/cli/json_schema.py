"""The JSON Schema of an experiment file as people write it: with its shorthands and the plugins' options."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from crosscast.cli.descriptions import describe
from crosscast.experiment.schema import Experiment, _as_list, _as_named, _as_text
from crosscast.plugins import Plugins
from crosscast.plugins.options import report_schema

Schema = dict[str, Any]


class _WithShorthands(GenerateJsonSchema):
    """Pydantic describes a value after the validators that widen it, and an editor sees it before."""

    def function_before_schema(self, schema: Any) -> Schema:
        full, widen = super().function_before_schema(schema), schema["function"]["function"]
        if widen is _as_list:
            return {"anyOf": [full["items"], full]}
        if widen is _as_named:
            return {"anyOf": [{"$ref": full["$ref"], "x-name": True}, full]}
        return {"type": ["string", "number"]} if widen is _as_text else full


def experiment_schema(plugins: Plugins) -> Schema:
    root = Experiment.model_json_schema(schema_generator=_WithShorthands)
    definitions = root["$defs"]
    report = report_schema(plugins).model_json_schema(schema_generator=_WithShorthands)
    definitions["ReportSettings"] = _hoisted(report, "report.", definitions)
    for kind, section, key in (
        ("model", "ModelEntry", "name"),
        ("loss", "LossEntry", "name"),
        ("executor", "ExecutorEntry", "name"),
        ("split", "SplitSettings", "method"),
    ):
        entry = definitions[section]
        entry["properties"][key]["enum"] = list(plugins[kind].offers)
        entry["allOf"] = []
        for each in describe(kind, plugins):
            if each.options is not None:
                options = _hoisted(each.options, f"{kind}.{each.name}.", definitions)
                if kind == "split":
                    rule = {"properties": {"options": options}}
                else:  # the options stand beside the entry's own keys
                    rule = options | {
                        "properties": options["properties"] | dict.fromkeys(entry["properties"], True)
                    }
                chosen = {"properties": {key: {"const": each.name}}, "required": [key]}
                entry["allOf"].append({"if": chosen, "then": rule})
    return {
        "$schema": _WithShorthands.schema_dialect,
        **json.loads(json.dumps(root), object_hook=_point_at_name),
    }


def _hoisted(options: Schema, prefix: str, definitions: Schema) -> Schema:
    """The options, with the definitions that they refer to moved to the root under names of their own."""
    renamed = json.loads(json.dumps(options).replace('"#/$defs/', f'"#/$defs/{prefix}'))
    definitions.update({prefix + name: each for name, each in renamed.pop("$defs", {}).items()})
    return renamed


def _point_at_name(schema: Schema) -> Schema:
    """A bare name stands for a whole entry. Pydantic cannot follow such a reference, so it comes last."""
    return {"$ref": f"{schema['$ref']}/properties/name"} if "x-name" in schema else schema
