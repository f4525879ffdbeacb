"""The cells of a file of links. It has no times and may have no header, so it is no `Table`."""

import re
from collections.abc import Sequence
from itertools import dropwhile
from pathlib import Path

import numpy as np
import pandas as pd

from crosscast.arrays import Floats
from crosscast.errors import UserError
from crosscast.read.cells import as_text, tidy
from crosscast.read.parse.delimited import open_text, split
from crosscast.read.sniff.delimited import text_encoding

KEY = "data.links"
MOST_BYTES = 200_000_000
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_cells(path: Path) -> np.ndarray:
    """As text, without empty rows and columns or a title."""
    if not path.is_file():
        raise UserError(f'no file "{path}".', KEY)
    if path.stat().st_size > MOST_BYTES:
        raise UserError(
            f"{path.name} is over {MOST_BYTES // 10**6} MB. List the links: from, to, weight.", KEY
        )
    try:
        records = [[tidy(as_text(cell)) for cell in record] for record in _records(path)]
    except UserError as error:
        raise UserError(f"{path.name} is not UTF-8 text or a workbook.", KEY) from error
    except Exception as error:  # each library has its own for a damaged file
        raise UserError(f"{path.name} could not be read: {error}", KEY) from error
    records = list(dropwhile(lambda record: sum(map(bool, record)) < 2, filter(any, records)))
    if not records:
        raise UserError(f"{path.name} holds neither a matrix nor rows of from, to, weight.", KEY)
    cells = pd.DataFrame(records).fillna("").to_numpy(object)
    return cells[:, (cells != "").any(axis=0)]


def _records(path: Path) -> Sequence[Sequence[object]]:
    if path.suffix.lower() in WORKBOOKS:
        from python_calamine import CalamineWorkbook

        from crosscast.read.parse.workbook import open_sheet

        book = CalamineWorkbook.from_path(path)
        return open_sheet(book, book.sheet_names[0]).to_python()
    with open_text(path, text_encoding(path, None)) as stream:
        lines = [line for line in stream if line.strip()]
    # A comma comes after the others, since it may be their decimal mark.
    separator = next((each for each in "\t;|," if lines and each in lines[-1]), None)
    return list(split(lines, separator)) if separator else [line.split() for line in lines]


def as_numbers(cells: np.ndarray) -> Floats:
    """A blank is 0, and any other text NaN."""
    distinct = pd.unique(cells.ravel())
    numbers = pd.to_numeric(pd.Series([each.replace(",", ".") or "0" for each in distinct]), errors="coerce")
    return numbers.to_numpy(float)[pd.Index(distinct).get_indexer(cells.ravel())].reshape(cells.shape)


def as_weights(cells: np.ndarray, path: Path) -> Floats:
    commas = [each for each in pd.unique(cells.ravel()) if "," in each]
    if commas and all(re.fullmatch(r"[1-9]\d{0,2},\d{3}", each) for each in commas):
        problem = f'in {path.name}, the comma of "{commas[0]}" could mark thousands or decimals'
        raise UserError(f"{problem}. Write numbers with a decimal point and no other mark.", KEY)
    weights = as_numbers(cells)
    if (wrong := ~(np.isfinite(weights) & (weights >= 0))).any():
        raise UserError(
            f'{path.name} has "{cells[wrong][0]}" for a weight, which must be a number from 0 up.', KEY
        )
    return weights
