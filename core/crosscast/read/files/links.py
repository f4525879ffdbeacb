"""`data.links`: the links between series, as a square matrix or as rows of from, to and weight."""

from collections.abc import Sequence
from itertools import dropwhile
from pathlib import Path

import numpy as np
import pandas as pd

from crosscast.arrays import Floats
from crosscast.errors import UserError, some
from crosscast.read.cells import as_text, plural, tidy
from crosscast.read.headings import fold, words
from crosscast.read.parse.delimited import open_text, split
from crosscast.read.sniff.delimited import text_encoding

type Link = tuple[str, str, float]

KEY = "data.links"
MOST_BYTES, MOST_LINKS = 200_000_000, 1_000_000
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
SOURCES, TARGETS = {"from", "source", "origin", "src"}, {"to", "target", "destination", "dst"}
WEIGHTS = {"weight", "strength", "value"}
DISTANCES = {"distance", "dist", "cost", "length", "km", "metres", "meters", "miles", "minutes"}


def read_links(path: Path, series: Sequence[str], wide: bool, notes: list[str]) -> list[Link]:
    """`series` are in the order of a `wide` table's columns, which a matrix with no names follows."""
    cells = _cells(path)
    names = {fold(name): name for name in series} | {name: name for name in series}

    def named(labels: Sequence[str]) -> list[str | None]:
        return [names.get(each) or names.get(fold(each)) for each in labels]

    rows, width = cells.shape
    bare = rows == width == len(series) and not np.isnan(_numbers(cells)).any()
    ends = width in (2, 3) and all(named(cells[:, :2].ravel().tolist()))
    if bare and ends:
        raise UserError(f"{path.name} could be a matrix or a list. Give it a header: from, to, weight.", KEY)
    if bare:
        if not (wide or all(name.isdigit() for name in series)):
            raise UserError(
                f"{path.name} does not say which row is which series. Add their names on top.", KEY
            )
        notes.append(f"The rows of {path.name} are taken to be {some(series)}, in that order.")
        labels, weights = _matrix(np.array(series), np.array(series), cells, path)
    elif not _ends(cells[0]) and (width > 3 or (not ends and all(named(cells[0, 1:].tolist())))):
        labels, weights = _named_matrix(cells, path, len(series))
    else:
        headed = np.isnan(_numbers(cells[0, 2:])).any() or not any(named(cells[0, :2].tolist()))
        labels, weights = _listed(cells, bool(headed), path, notes)
    if len(weights) > MOST_LINKS:
        raise UserError(f"{path.name} has {len(weights):,} links, and the limit is {MOST_LINKS:,}.", KEY)

    links: dict[tuple[str, str], float] = {}
    for source, target, weight in zip(*map(named, labels.T.tolist()), weights.tolist(), strict=True):
        if source and target and links.setdefault((source, target), weight) != weight:
            raise UserError(f'{path.name} gives two weights for the link from "{source}" to "{target}".', KEY)
    distinct = np.unique(labels).tolist()
    unknown = [label for label, name in zip(distinct, named(distinct), strict=True) if not name]
    if not links:
        found = (
            f"It names {some(unknown)}, and the series are {some(series)}."
            if unknown
            else "All weights are 0."
        )
        raise UserError(f"{path.name} links none of the series. {found}", KEY)
    if unknown:
        notes.append(
            f"{path.name} names series that the data lacks, whose links are left out: {some(unknown)}."
        )
    notes.append(f"Read {plural(len(links), 'link')}.")
    return [(*ends, weight) for ends, weight in sorted(links.items())]


def _cells(path: Path) -> np.ndarray:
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


def _numbers(cells: np.ndarray) -> Floats:
    """A blank is 0, and any other text NaN."""
    distinct = pd.unique(cells.ravel())
    numbers = pd.to_numeric(pd.Series([each.replace(",", ".") or "0" for each in distinct]), errors="coerce")
    return numbers.to_numpy(float)[pd.Index(distinct).get_indexer(cells.ravel())].reshape(cells.shape)


def _weights(cells: np.ndarray, path: Path) -> Floats:
    weights = _numbers(cells)
    if (wrong := ~(np.isfinite(weights) & (weights >= 0))).any():
        raise UserError(
            f'{path.name} has "{cells[wrong][0]}" for a weight, which must be a number from 0 up.', KEY
        )
    return weights


def _matrix(
    sources: np.ndarray, targets: np.ndarray, cells: np.ndarray, path: Path
) -> tuple[np.ndarray, Floats]:
    """The two ends of each link, and its weight."""
    weights = _weights(cells, path)
    rows, columns = np.nonzero(weights)
    return np.column_stack([sources[rows], targets[columns]]), weights[rows, columns]


def _named_matrix(cells: np.ndarray, path: Path, series: int) -> tuple[np.ndarray, Floats]:
    rows, width = cells.shape
    if rows == width + 1:
        return _matrix(cells[0], cells[0], cells[1:], path)
    if (
        rows == width
        and {*map(fold, cells[0, 1:])} == {*map(fold, cells[1:, 0])}
        and len({*cells[0, 1:]}) == rows - 1
    ):
        return _matrix(cells[1:, 0], cells[0, 1:], cells[1:, 1:], path)
    problem = f"{path.name} has {rows:,} rows of {width:,} cells, and the data has {series:,} series"
    fix = "Give a square matrix of that size, one with the series' names on top, or rows of from, to, weight."
    raise UserError(f"{problem}. {fix}", KEY)


def _columns(headings: np.ndarray, kind: set[str]) -> list[int]:
    return [at for at, each in enumerate(headings) if kind & set(words(each).split())]


def _ends(headings: np.ndarray) -> list[int]:
    """The columns from and to, if they are named so."""
    sources, targets = _columns(headings, SOURCES), _columns(headings, TARGETS)
    return sources + targets if len(sources) == len(targets) == 1 else []


def _listed(cells: np.ndarray, headed: bool, path: Path, notes: list[str]) -> tuple[np.ndarray, Floats]:
    headings, body = cells[0] if headed else cells[0, :0], cells[headed:]
    ends = _ends(headings) or [0, 1]
    if not (others := [at for at in range(cells.shape[1]) if at not in ends]):
        return body[:, ends], np.ones(len(body))
    distances = _columns(headings, DISTANCES)
    found = [at for at in _columns(headings, WEIGHTS) or distances or others if at in others]
    if len(found) != 1:
        raise UserError(f'{path.name} has several columns that could be the weight. Call one "weight".', KEY)
    if (body[:, found[0]] == "").any():
        raise UserError(f"{path.name} has a link with no weight. Give every row one, or none.", KEY)
    weights = _weights(body[:, found[0]], path)
    if found[0] in distances and len(weights):
        notes.append(f'"{headings[found[0]]}" is read as a distance, so nearer series get stronger links.')
        weights = np.exp(-((weights / (weights.mean() or 1)) ** 2))
    return body[weights > 0][:, ends], weights[weights > 0]
