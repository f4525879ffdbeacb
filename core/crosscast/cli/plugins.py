"""`runexp plugins`"""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Option

from crosscast.cli.options import PluginFiles
from crosscast.plugins.registry import plural_of

if TYPE_CHECKING:
    from crosscast.cli.descriptions import Description

KINDS = (
    "model",
    "backend",
    "reader",
    "metric",
    "loss",
    "postprocessor",
    "split",
    "executor",
    "command",
    "setting",
)


def plugins(
    plugin: PluginFiles = None,
    as_json: Annotated[
        bool, Option("--json", help="Print everything as JSON, with the options' types.")
    ] = False,
) -> None:
    """List the models, metrics and everything else that plugins provide."""
    from crosscast.cli.descriptions import CONFIGURABLE, describe
    from crosscast.plugins.local import load_plugins

    found = load_plugins(plugin or ())
    kinds = {kind: describe(kind, found) for kind in KINDS}
    if as_json:
        print(
            json.dumps({plural_of(kind): list(map(asdict, each)) for kind, each in kinds.items()}, indent=2)
        )
        return
    sections = (
        [plural_of(kind).capitalize(), *(_in_full(each) if kind in CONFIGURABLE else _by_package(each))]
        for kind, each in kinds.items()
    )
    print("\n\n".join("\n  ".join(lines) for lines in sections))


def _in_full(descriptions: list[Description]) -> list[str]:
    width = max(len(each.name) for each in descriptions) + 2
    lines = []
    for each in descriptions:
        properties = (each.options or {}).get("properties", {})
        facts = {
            "package": [each.package],
            "backends": each.backends,
            "uses": each.uses,
        }
        options = [
            f"{name}={json.dumps(option['default'])}" if "default" in option else f"{name} (required)"
            for name, option in properties.items()
        ]
        details = [
            each.problem and f"Unavailable: {each.problem}",
            each.summary,
            "; ".join(f"{label}: {', '.join(values)}" for label, values in facts.items() if values),
            f"options: {', '.join(options)}" if options else "",
        ]
        lines += [
            f"{'' if index else each.name:{width}}{text}" for index, text in enumerate(filter(None, details))
        ]
    return lines


def _by_package(descriptions: list[Description]) -> list[str]:
    packages: dict[str, list[str]] = {}
    for each in descriptions:
        if not each.problem:
            packages.setdefault(each.package, []).append(each.name)
    return [
        *(f"{', '.join(names)} (package: {package})" for package, names in packages.items()),
        *(f"Unavailable: {each.problem}" for each in descriptions if each.problem),
    ]
