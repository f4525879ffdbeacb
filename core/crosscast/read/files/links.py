"""`data.links`: the links between series, as a square matrix or as rows of from, to and weight."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from crosscast.arrays import Floats
from crosscast.errors import UserError, some
from crosscast.read.cells import plural
from crosscast.read.files.link_cells import KEY, as_numbers, as_weights, read_cells
from crosscast.read.headings import fold, words
from crosscast.read.parse.labels import plain_spelling

type Link = tuple[str, str, float]

MOST_LINKS = 1_000_000
HEADER_ROWS = 5
SOURCES, TARGETS = {"from", "source", "origin", "src"}, {"to", "target", "destination", "dst"}
WEIGHTS = {"weight", "strength", "value"}
DISTANCES = {"distance", "dist", "cost", "length", "km", "metres", "meters", "miles"}
DISTANCES |= {"time", "duration", "minutes", "seconds"}


def read_links(path: Path, series: Sequence[str], columns: Sequence[str], notes: list[str]) -> list[Link]:
    """`columns` are those of a wide table, which a matrix with no names follows. Some may be no series."""
    cells = read_cells(path)
    cells = cells[next((at for at, row in enumerate(cells[:HEADER_ROWS]) if _ends(row)), 0) :]
    names = {plain_spelling(name): name for name in series} | {name: name for name in series}

    def named(labels: Sequence[str]) -> list[str | None]:
        return [names.get(each) or names.get(plain_spelling(each)) for each in labels]

    (rows, width), order = cells.shape, columns or series
    bare = rows == width == len(order) and not np.isnan(as_numbers(cells)).any()
    ends = width in (2, 3) and all(named(cells[:, :2].ravel().tolist()))
    if bare and ends:
        raise UserError(f"{path.name} could be a matrix or a list. Give it a header: from, to, weight.", KEY)
    if bare:
        if not (columns or all(name.isdigit() for name in series)):
            raise UserError(
                f"{path.name} does not say which row is which series. Add their names on top.", KEY
            )
        notes.append(f"The rows of {path.name} are taken to be {some(order)}, in that order.")
        labels, weights = _matrix(np.array(order), np.array(order), cells, path)
    elif not _ends(cells[0]) and (width > 3 or (not ends and all(named(cells[0, 1:].tolist())))):
        labels, weights = _named_matrix(cells, path, len(order), notes)
    else:
        headed = np.isnan(as_numbers(cells[0, 2:])).any() or not any(named(cells[0, :2].tolist()))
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


def _matrix(
    sources: np.ndarray, targets: np.ndarray, cells: np.ndarray, path: Path
) -> tuple[np.ndarray, Floats]:
    """The two ends of each link, and its weight."""
    weights = as_weights(cells, path)
    rows, columns = np.nonzero(weights)
    return np.column_stack([sources[rows], targets[columns]]), weights[rows, columns]


def _named_matrix(cells: np.ndarray, path: Path, series: int, notes: list[str]) -> tuple[np.ndarray, Floats]:
    rows, width = cells.shape
    if rows == width + 1:
        return _matrix(cells[0], cells[0], cells[1:], path)
    headings = list(map(fold, cells[0]))
    for side in range(width):  # the column of names, which need not come first
        names = set(map(fold, cells[1:, side]))
        across = [at for at, heading in enumerate(headings) if heading in names and at != side]
        if len(names) < rows - 1 or 2 * len(across) < rows:
            continue
        if lacking := [each for each in cells[1:, side] if fold(each) not in headings]:
            raise UserError(f'{path.name} has a row for "{lacking[0]}", but no column of that name.', KEY)
        labels, weights = _matrix(cells[1:, side], cells[0, across], cells[1:, across], path)
        return labels, _as_strengths(weights, cells[0, side], notes)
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
    others = [at for at in range(cells.shape[1]) if at not in ends]
    # Under a header, a column that is not named as a weight may be a row's number or a road's name.
    found = _columns(headings, WEIGHTS) or _columns(headings, DISTANCES) if headed else others
    if len(found := [at for at in found if at in others]) > 1:
        raise UserError(f'{path.name} has several columns that could be the weight. Call one "weight".', KEY)
    if not found:
        if unread := [headings[at] for at in others if headings[at]]:
            problem = f'{path.name} has no column called "weight" or "distance"'
            notes.append(f"{problem}, so all links count alike. Not read: {some(unread)}.")
        return body[:, ends], np.ones(len(body))
    if (body[:, found[0]] == "").any():
        raise UserError(f"{path.name} has a link with no weight. Give every row one, or none.", KEY)
    weights = _as_strengths(as_weights(body[:, found[0]], path), headings[found[0]] if headed else "", notes)
    return body[weights > 0][:, ends], weights[weights > 0]


def _as_strengths(weights: Floats, heading: str, notes: list[str]) -> Floats:
    if not (len(weights) and DISTANCES & set(words(heading).split())):
        return weights
    notes.append(f'"{heading}" is read as a distance, so nearer series get stronger links.')
    return np.exp(-((weights / (weights.mean() or 1)) ** 2))
