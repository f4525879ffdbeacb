"""Every file is written under another name and then renamed, so a reader never meets half of one."""

import json
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from crosscast.arrays import Arrays
from crosscast.bundle import Bundle
from crosscast.errors import UserError

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

# What a spreadsheet would run as a formula. An apostrophe is included so that guarding can be undone.
_FORMULA = re.compile(r"^(?![-+]?\d+(\.\d+)?$)(?='*[=+\-@\t\r])")
_GUARD = re.compile(r"^'(?='*[=+\-@\t\r])")
DRAFT = re.compile(r"\..+\.\d+\.partial")
"""The name of a file that `atomically` has not finished."""
RESAVED = "If another program saved it again, restore the original or repeat the run."
TEXT_COLUMNS = (
    "model",
    "backend",
    "device",
    "series",
    "target",
    "covariate",
    "point",
    "kind",
    "detail",
    "level",
    "by",
    "group",
)


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Gives a path to write to, which takes the place of `path` if all goes well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def reading(path: Path, advice: str = "") -> Iterator[None]:
    """Report anything that is wrong with a saved file as damage to it."""
    try:
        yield
    except UserError:
        raise
    except (OSError, ValueError, LookupError, TypeError, RecursionError, SafetensorError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0]
        cause = "it is missing" if isinstance(error, FileNotFoundError) else cause.rstrip(".")
        raise UserError(f"the run folder is damaged: cannot read {path}: {cause}. {advice}") from None


def write_text(path: Path, text: str) -> None:
    with atomically(path) as draft:
        draft.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False) + "\n")


def read_json(path: Path) -> Any:
    with reading(path):
        return json.loads(path.read_bytes())


def write_arrays(path: Path, arrays: Arrays) -> None:
    with atomically(path) as draft:
        try:
            save_file({name: np.asarray(array, order="C") for name, array in arrays.items()}, draft)
        except SafetensorError as error:  # such as a full disk
            raise OSError(str(error)) from None


def read_arrays(path: Path) -> Arrays:
    with reading(path):
        return load_file(path)


def write_bundle(stem: Path, bundle: Bundle) -> None:
    """The JSON goes last, so its presence means that the pair is whole."""
    write_arrays(stem.with_suffix(".safetensors"), bundle.arrays)
    write_json(stem.with_suffix(".json"), bundle.facts | {"checksum": _checksum(bundle)})


def read_bundle(stem: Path) -> Bundle:
    bundle = Bundle(read_json(stem.with_suffix(".json")), read_arrays(stem.with_suffix(".safetensors")))
    with reading(stem.with_suffix(".json")):
        if not isinstance(bundle.facts, dict) or bundle.facts.pop("checksum", None) != _checksum(bundle):
            raise ValueError("it or its .safetensors file has changed since it was written")
    return bundle


def _checksum(bundle: Bundle) -> int:
    """Damaged weights would otherwise load, and forecast wrongly."""
    checksum = zlib.crc32(json.dumps(bundle.facts).encode())
    for name, array in sorted(bundle.arrays.items()):
        checksum = zlib.crc32(f"{name} {array.dtype} {array.shape}".encode(), checksum)
        checksum = zlib.crc32(np.ravel(array).view(np.uint8).data, checksum)
    return checksum


def csv_text(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe."""

    table = table.copy()
    for name in table.columns[[dtype.kind == "O" for dtype in table.dtypes]]:
        table[name] = table[name].map({cell: _guarded(cell) for cell in table[name].unique()})
    return table.rename(columns=_guarded).to_csv(index=False, lineterminator="\n")


def quick_csv(table: pa.Table) -> bytes:
    """As `csv_text`, by Arrow's faster writer, which puts all text in quotes."""
    import pyarrow as pa
    from pyarrow import csv

    for place, column in enumerate(table.schema):
        if pa.types.is_string(column.type) or pa.types.is_timestamp(column.type):
            coded = table.column(place).combine_chunks().dictionary_encode()
            texts = pa.array(map(_guarded, coded.dictionary.to_pandas().astype(str)), pa.string())
            table = table.set_column(place, column.name, texts.take(coded.indices))
    csv.write_csv(table, content := pa.BufferOutputStream())
    return bytes(content.getvalue())


def _guarded(cell: Any) -> Any:
    return _FORMULA.sub("'", cell) if isinstance(cell, str) else cell


def write_csv(path: Path, table: pd.DataFrame) -> None:
    write_text(path, csv_text(table))


def read_csv(path: Path) -> pd.DataFrame:
    """One of the run's own tables, with its names as they were before `write_csv`."""
    import pyarrow as pa
    from pyarrow import csv

    with reading(path, RESAVED):
        content = path.read_bytes()
        _check_dialect(content)
        # Arrow reads each number back exactly, and leaves a series called NA alone.
        read = csv.read_csv(
            pa.BufferReader(content),
            parse_options=csv.ParseOptions(newlines_in_values=True),
            convert_options=csv.ConvertOptions(column_types=dict.fromkeys(TEXT_COLUMNS, pa.string())),
        )
        if twice := [name for name in read.column_names if read.column_names.count(name) > 1 and name]:
            raise ValueError(f'it has two columns "{twice[0]}"')
    read = read.select([place for place, name in enumerate(read.column_names) if name])
    table = read.to_pandas().astype({each.name: float for each in read.schema if each.type == pa.null()})
    for name in table.columns.intersection(list(TEXT_COLUMNS)):
        unguarded = {cell: _GUARD.sub("", cell) for cell in table[name].unique()}
        table[name] = table[name].map(unguarded).astype(table[name].dtype)  # or an empty one turns to floats
    return table


def _check_dialect(content: bytes) -> None:
    try:
        header = content.decode().partition("\n")[0]
    except UnicodeDecodeError:
        raise ValueError("it is not in UTF-8") from None
    for mark, name in {";": "semicolons", "\t": "tabs"}.items():
        if header.count(mark) > header.count(","):
            raise ValueError(f"its cells are separated by {name}, not commas")
    if not content.endswith(b"\n"):
        raise ValueError("it is cut short")
