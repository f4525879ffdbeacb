"""A plugin class's keyword-only constructor arguments are its options."""

import inspect
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from pydantic import BaseModel, ConfigDict, create_model

from crosscast.experiment.validation import validate


@cache
def options_schema(plugin: type) -> type[BaseModel]:
    namespace = getattr(plugin.__init__, "__globals__", {})  # type: ignore[misc]
    fields: dict[str, Any] = {
        name: (
            Any if each.annotation is each.empty else each.annotation,
            ... if each.default is each.empty else each.default,
        )
        for name, each in inspect.signature(plugin.__init__).parameters.items()  # type: ignore[misc]
        if each.kind is each.KEYWORD_ONLY
    }
    schema = create_model(plugin.__name__, __config__=ConfigDict(extra="forbid", defer_build=True), **fields)
    schema.model_rebuild(_types_namespace=namespace)
    return schema


def checked_options(
    plugin: type, given: Mapping[str, Any], key: str, siblings: Iterable[str] = ()
) -> dict[str, Any]:
    """Every option's value, defaults included. `key` is where the experiment gave them."""
    return dict(validate(options_schema(plugin), dict(given), key, siblings))
