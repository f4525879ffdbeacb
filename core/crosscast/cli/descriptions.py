"""What `plugins` and `schema` say about each plugin, found without importing a framework here."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from crosscast.abilities import Abilities, is_neutral, native_backend
from crosscast.errors import JobError, UserError
from crosscast.execute.executor import Call, Send
from crosscast.plugins import Plugins
from crosscast.plugins.options import options_schema
from crosscast.plugins.registry import load

CONFIGURABLE = ("model", "loss", "split", "executor")
"""The kinds whose classes take options from the experiment file."""


@dataclass(frozen=True)
class Description:
    name: str
    package: str
    summary: str = ""
    backends: tuple[str, ...] = ()
    uses: tuple[str, ...] = ()
    options: dict[str, Any] | None = None
    """A JSON Schema; None if it has none, or could not be loaded."""
    problem: str = ""
    """Why it cannot be used here."""


def describe(kind: str, plugins: Plugins) -> list[Description]:
    descriptions = []
    for name, offers in plugins[kind].offers.items():
        description = Description(name, " and ".join(each.provider.partition(" (")[0] for each in offers))
        try:
            plugins[kind].offer(name)
            if kind in CONFIGURABLE:
                description = replace(description, **_facts(kind, plugins[kind].get(name), plugins))
        except (UserError, JobError) as error:
            description = replace(description, problem=str(error))
        except Exception as error:  # one broken plugin must not hide the others
            description = replace(description, problem=f"it could not be described: {error!r}")
        descriptions.append(description)
    return descriptions


def _facts(kind: str, item: Any, plugins: Plugins) -> dict[str, Any]:
    backends = [name for name in plugins["backend"].offers if name != "numpy"]
    if isinstance(item, Mapping):
        return _native_facts(item, plugins) | {"backends": tuple(item)}
    if kind != "model" or not Abilities.of(item).neural:
        return _class_facts(item)
    return _class_facts(item) | {
        "backends": tuple(backends) if is_neutral(item) else (native_backend(item, backends),)
    }


def _native_facts(versions: Mapping[str, Any], plugins: Plugins) -> dict[str, Any]:
    """Of the first version that can be imported. A worker does that, since it brings in the framework."""
    from crosscast.execute.local import LocalExecutor

    backend = next((name for name in versions if name in plugins["backend"].installed()), None)
    if backend is None:
        return {"problem": f"it needs {' or '.join(versions)}, which is not installed."}
    with LocalExecutor(workers=1) as executor:
        return executor.ask(Call(backend, _class_facts, versions[backend], None, backend))


def _class_facts(item: Any, argument: None = None, send: Send | None = None) -> dict[str, Any]:
    plugin = load(item)
    return {
        "summary": " ".join(inspect.cleandoc(plugin.__doc__ or "").partition("\n\n")[0].split()),
        "uses": tuple(Abilities.of(plugin).uses),
        "options": options_schema(plugin).model_json_schema(),
    }
