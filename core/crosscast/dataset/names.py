"""What series are called, and the columns that describe them."""

import json
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from crosscast.dataset.dataset import BLANK, Dataset

Key = tuple[str, ...]


def series_name(key: Key) -> str:
    if len(key) < 2:
        return key[0] if key else "all"
    # Quotes keep ("a / b", "c") apart from ("a", "b / c").
    quoted = (
        json.dumps(part, ensure_ascii=False) if " / " in f" {part} " or part[:1] == '"' else part
        for part in key
    )
    return " / ".join(quoted)


def key_of(name: str) -> Key:
    """The inverse of `series_name`, for a name of several parts."""
    parts = re.findall(r'("(?:[^"\\]|\\["\\bfnrt]|\\u[0-9a-f]{4})*"|.+?)(?: / |$)', name, re.DOTALL)
    return tuple(
        json.loads(each, strict=False) if re.fullmatch(r'".*"', each) and len(parts) > 1 else each
        for each in parts
    )


def natural(key: Key) -> tuple[Any, ...]:
    """Sorts 2 before 10."""
    runs = (re.split(r"(\d{1,18})", part.casefold()) for part in key)
    return [[int(run) if at % 2 else run for at, run in enumerate(each)] for each in runs], key


def describing_columns(data: Dataset) -> list[str]:
    """The id and static columns."""
    return list(
        dict.fromkeys([*data.keys, *(each.name for each in data.covariates if each.role == "static")])
    )


def columns_of(data: Dataset, names: Iterable[str]) -> dict[str, tuple[str, ...]]:
    """Of these id or static columns, each series' value as text."""

    def texts(name: str) -> tuple[str, ...]:
        values, categories = data.covariate(name).values, data.covariate(name).categories
        return tuple(
            BLANK if np.isnan(each) else categories[int(each)] if categories else f"{each:.15g}"
            for each in values.tolist()
        )

    return {name: data.keys.get(name) or texts(name) for name in names}
