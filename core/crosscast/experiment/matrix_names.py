"""What the values of a matrix's axis are called, in tables and in the names of folders."""

import json
import re
from pathlib import PurePath
from typing import Any

from crosscast.experiment.loading import as_list, entries_in, title_of
from crosscast.passwords import hide_passwords


def written(value: Any) -> str:
    """Text that differs for different values, and holds no password."""
    return json.dumps(_public(value), ensure_ascii=False, default=str)


def labels_of(key: str, values: list[Any]) -> list[str]:
    """The shortest form that tells them all apart."""
    forms = [[_brief(key, each) for each in values]]
    if key == "data.path":
        forms.append([_plain(each) for each in values])
    if len(values) > 1 and all(isinstance(each, dict) for each in values):
        shared = [name for name, own in values[0].items() if all(each.get(name) == own for each in values)]
        differing = [_plain({name: each[name] for name in each if name not in shared}) for each in values]
        forms.insert(key in ("data", "model"), differing)
    distinct = (form for form in forms if len(set(form)) == len(values))
    return next(distinct, [written(each) for each in values])


def short_name(key: str, value: Any) -> str:
    """Safe in the name of a folder, as in `sales` or `horizon-24`."""
    text = _brief(key, value)
    if files := _files(key, value):
        text = "-".join(each.stem for each in files)
    elif key != "model" and not isinstance(value, dict):
        text = f"{key.rpartition('.')[2]}-{text}"
    return re.sub(r"\W+", "-", text).strip("-")[:40]


def _brief(key: str, value: Any) -> str:
    if files := _files(key, value):
        return _plain(" + ".join(each.name for each in files))
    return _plain(" + ".join(map(title_of, entries_in(value))) if key == "model" else value)


def _files(key: str, value: Any) -> list[PurePath]:
    if key == "data" and isinstance(value, dict):
        key, value = "data.path", value.get("path")
    return [PurePath(hide_passwords(str(each))) for each in as_list(value or []) if key == "data.path"]


def _plain(value: Any, nested: bool = False) -> str:
    """As it would be typed, without quotes."""
    if isinstance(value, dict):
        text = ", ".join(f"{name}: {_plain(each, nested=True)}" for name, each in value.items())
        return f"{{{text}}}" if nested or not value else text
    if isinstance(value, list):
        return f"[{', '.join(_plain(each, nested=True) for each in value)}]"
    return written(value) if value is None or isinstance(value, bool) else hide_passwords(str(value))


def _public(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(name): _public(each) for name, each in value.items()}
    if isinstance(value, list):
        return [_public(each) for each in value]
    return hide_passwords(value) if isinstance(value, str) else value
